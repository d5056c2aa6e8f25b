//! Tools that add data to the app's directory in each way that WASI offers.

use wasip2::filesystem::preopens;
use wasip2::filesystem::types::{Descriptor, DescriptorFlags, OpenFlags, PathFlags};
use wasip2::io::streams::OutputStream;
use wasmpane_sdk::{Result, tool};

const CHUNK: [u8; 4096] = [b'x'; 4096];

fn get_directory() -> Result<Descriptor> {
    Ok(preopens::get_directories().pop().ok_or("no directory")?.0)
}

fn open_file(name: &str, flags: DescriptorFlags) -> Result<Descriptor> {
    Ok(get_directory()?.open_at(PathFlags::empty(), name, OpenFlags::CREATE, flags)?)
}

fn write_without_blocking(stream: &OutputStream) -> Result<()> {
    stream.check_write()?;
    stream.write(&CHUNK)?;
    stream.flush()?;
    stream.subscribe().block();
    stream.check_write()?;
    Ok(())
}

/// Adds up to `count` blocks of 4 KiB under `name` with `operation`. Returns how many it added.
#[tool]
pub fn add_blocks(operation: &str, name: &str, count: u64) -> Result<u64> {
    let directory = get_directory()?;
    let file = open_file(name, DescriptorFlags::WRITE)?;
    let stream = match operation {
        "append" => file.append_via_stream()?,
        _ => file.write_via_stream(0)?,
    };
    let add_block = |index: u64| -> Result<()> {
        let offset = index * CHUNK.len() as u64;
        let new_name = format!("{name}-{index}");
        match operation {
            "append" | "blocking-stream" => stream.blocking_write_and_flush(&CHUNK)?,
            "stream" => write_without_blocking(&stream)?,
            "write" => _ = file.write(&CHUNK, offset)?,
            "set-size" => file.set_size(offset + CHUNK.len() as u64)?,
            "create-file" => _ = open_file(&new_name, DescriptorFlags::WRITE)?,
            "create-directory" => directory.create_directory_at(&new_name)?,
            "hard-link" => directory.link_at(PathFlags::empty(), name, &directory, &new_name)?,
            _ => return Err("unknown operation".into()),
        }
        Ok(())
    };
    Ok((0..count)
        .find(|index| add_block(*index).is_err())
        .unwrap_or(count))
}

/// Creates up to `count` files of `size` bytes, and deletes each while it is open for reading.
/// Returns how many it created.
#[tool]
pub fn hold_deleted_files(size: u64, count: usize) -> Result<usize> {
    let mut files = Vec::new();
    while files.len() < count
        && open_file("deleted", DescriptorFlags::WRITE)?
            .set_size(size)
            .is_ok()
    {
        files.push(open_file("deleted", DescriptorFlags::READ)?);
        get_directory()?.unlink_file_at("deleted")?;
    }
    Ok(files.len())
}

/// Renames `name`, or with `keep` creates a hard link to it.
#[tool]
pub fn move_entry(name: &str, new_name: &str, keep: bool) -> Result<()> {
    let directory = get_directory()?;
    if keep {
        Ok(directory.link_at(PathFlags::empty(), name, &directory, new_name)?)
    } else {
        Ok(directory.rename_at(name, &directory, new_name)?)
    }
}
