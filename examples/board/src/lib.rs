//! A task board for each user, which the model edits through tools and the user by dragging cards.

use wasmpane_sdk::{Result, app, data, storage, tool, view};

#[view(uri = "ui://board/view", title = "Board", prefers_border = true)]
const VIEW: &str = include_str!("../view.html");

#[data]
#[derive(Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Column {
    Todo,
    Doing,
    Done,
}

#[data]
#[derive(Clone)]
struct Task {
    id: u32,
    title: String,
    column: Column,
    label: Option<String>,
}

#[data]
#[derive(Clone)]
struct Board {
    /// Each column's tasks are in order, from the top.
    tasks: Vec<Task>,
    last_id: u32,
}

/// Text for the model, and data for the view.
type BoardReply = (String, Board);

/// Shows the user's task board.
#[tool(view = "ui://board/view", read_only)]
fn show_board() -> Result<BoardReply> {
    Ok(storage::Bucket::User
        .get::<Board>("board")?
        .unwrap_or_default()
        .into_reply())
}

/// Adds a task to the user's board.
#[tool(view = "ui://board/view", destructive = false)]
fn add_task(
    #[schemars(length(min = 1, max = 200))] title: &str,
    /// `todo` unless given.
    column: Option<Column>,
    /// A word to group tasks by.
    #[schemars(length(max = 24))]
    label: Option<String>,
) -> Result<BoardReply> {
    update_board(|board| {
        board.add_task(title, column.unwrap_or(Column::Todo), label.as_deref());
        Ok(())
    })
}

/// Moves a task to the end of a column.
#[tool(view = "ui://board/view", destructive = false, idempotent)]
fn move_task(id: u32, column: Column) -> Result<BoardReply> {
    place_task(id, column, None)
}

/// Drops a card into a column, above the task `before`.
#[tool(app_only, destructive = false, idempotent)]
fn place_task(id: u32, column: Column, before: Option<u32>) -> Result<BoardReply> {
    update_board(|board| {
        let task = Task {
            column,
            ..board.remove_task(id)?
        };
        let index = before
            .and_then(|other| board.find_index(other))
            .unwrap_or(board.tasks.len());
        board.tasks.insert(index, task);
        Ok(())
    })
}

/// Deletes a task. This is left to the user, so the model is not offered it.
#[tool(app_only)]
fn delete_task(id: u32) -> Result<BoardReply> {
    update_board(|board| {
        board.remove_task(id)?;
        Ok(())
    })
}

/// `update` is atomic, so the model and the user can edit concurrently without losing a change.
fn update_board(change: impl Fn(&mut Board) -> Result<()>) -> Result<BoardReply> {
    storage::Bucket::User.update("board", |board: &mut Board| {
        change(board)?;
        Ok(board.clone().into_reply())
    })?
}

impl Board {
    fn add_task(&mut self, title: &str, column: Column, label: Option<&str>) {
        self.last_id += 1;
        self.tasks.push(Task {
            id: self.last_id,
            title: title.into(),
            column,
            label: label.map(Into::into),
        });
    }

    fn into_reply(self) -> BoardReply {
        let sections = [
            self.format_column("todo", Column::Todo),
            self.format_column("doing", Column::Doing),
            self.format_column("done", Column::Done),
        ];
        (sections.join("\n\n"), self)
    }

    fn format_column(&self, name: &str, column: Column) -> String {
        let mut text = format!("{name}:");
        for task in self.tasks.iter().filter(|task| task.column == column) {
            text += &format!("\n#{} {}", task.id, task.title);
        }
        text
    }

    fn find_index(&self, id: u32) -> Option<usize> {
        self.tasks.iter().position(|task| task.id == id)
    }

    fn remove_task(&mut self, id: u32) -> Result<Task> {
        let index = self
            .find_index(id)
            .ok_or(format!("there is no task {id}; show_board lists them"))?;
        Ok(self.tasks.remove(index))
    }
}

/// The initial board of a new user.
impl Default for Board {
    fn default() -> Self {
        let mut board = Self {
            tasks: Vec::new(),
            last_id: 0,
        };
        board.add_task("Ask the model to add a task", Column::Todo, Some("chat"));
        board.add_task("Write an app of your own", Column::Todo, Some("build"));
        board.add_task("Share it as one .wasm file", Column::Todo, Some("ship"));
        board.add_task("Drag this card to Done", Column::Doing, Some("try it"));
        board.add_task(
            "Restart, and find it all still here",
            Column::Doing,
            Some("storage"),
        );
        board.add_task("Open the board", Column::Done, Some("try it"));
        board
    }
}

app!(
    [
        show_board,
        add_task,
        move_task,
        place_task,
        delete_task,
        VIEW
    ],
    title = "Board"
);
