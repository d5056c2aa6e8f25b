//! An SQL statement with its parameters, which runs on either backend.

use std::borrow::Cow;

use anyhow::Context;
use futures_util::TryStreamExt;
use serde::de::DeserializeOwned;
use sqlx::{
    AssertSqlSafe, Encode, FromRow, SqlSafeStr, SqlStr, Type, query::Query, sqlite::SqliteRow,
};

use crate::database::connection::{DriverConnection, SqlConnection};

/// A result row: a tuple of `bool`, `i64`, `String` and `Vec<u8>` columns, or `()` to ignore the
/// columns. A nullable column is an `Option`.
pub(crate) trait DecodedRow:
    for<'r> FromRow<'r, SqliteRow> + FromPostgresRow + Send
{
}

impl<T: for<'r> FromRow<'r, SqliteRow> + FromPostgresRow + Send> DecodedRow for T {}

/// The PostgreSQL bound of [`DecodedRow`]. It is a trait because a bound cannot have a `cfg`.
#[cfg(feature = "postgres")]
pub(crate) trait FromPostgresRow: for<'r> FromRow<'r, sqlx::postgres::PgRow> {}

#[cfg(feature = "postgres")]
impl<T: for<'r> FromRow<'r, sqlx::postgres::PgRow>> FromPostgresRow for T {}

#[cfg(not(feature = "postgres"))]
pub(crate) trait FromPostgresRow {}

#[cfg(not(feature = "postgres"))]
impl<T> FromPostgresRow for T {}

/// The value of a parameter. Owned bytes move into the SQLite driver without a copy.
enum SqlParameter<'a> {
    Integer(i64),
    Text(&'a str),
    Bytes(Cow<'a, [u8]>),
    OptionalBytes(Option<&'a [u8]>),
}

/// SQL text and the values of its parameters `$1`, `$2`, ..., in the order in which they are bound.
#[must_use]
pub(crate) struct SqlStatement<'a> {
    sql: SqlStr,
    parameters: Vec<SqlParameter<'a>>,
}

impl<'a> SqlStatement<'a> {
    pub(crate) fn new(sql: &'static str) -> Self {
        Self {
            sql: SqlStr::from_static(sql),
            parameters: Vec::new(),
        }
    }

    /// Creates a statement from generated text, which must contain no input other than through
    /// parameters.
    pub(crate) fn from_generated_sql(sql: String) -> Self {
        Self {
            sql: AssertSqlSafe(sql).into_sql_str(),
            parameters: Vec::new(),
        }
    }

    /// Binds the next parameter as `BIGINT`.
    pub(crate) fn bind_integer(mut self, value: i64) -> Self {
        self.parameters.push(SqlParameter::Integer(value));
        self
    }

    /// Binds the next parameter as `TEXT`.
    pub(crate) fn bind_text(mut self, value: &'a str) -> Self {
        self.parameters.push(SqlParameter::Text(value));
        self
    }

    /// Binds the next parameter as `BYTEA`.
    pub(crate) fn bind_bytes(mut self, value: impl Into<Cow<'a, [u8]>>) -> Self {
        self.parameters.push(SqlParameter::Bytes(value.into()));
        self
    }

    /// Binds the next parameter as `BYTEA`, with `None` as `NULL`.
    pub(crate) fn bind_optional_bytes(mut self, value: Option<&'a [u8]>) -> Self {
        self.parameters.push(SqlParameter::OptionalBytes(value));
        self
    }

    /// Runs the statement and returns the number of affected rows.
    pub(crate) async fn execute(self, connection: &mut impl SqlConnection) -> anyhow::Result<u64> {
        let row_count = match connection.as_driver_connection() {
            DriverConnection::Sqlite(connection) => {
                self.into_query().execute(connection).await?.rows_affected()
            }
            #[cfg(feature = "postgres")]
            DriverConnection::Postgres(connection, monitor) => {
                let response = self.into_query().execute(connection);
                monitor.await_response(response).await?.rows_affected()
            }
        };
        Ok(row_count)
    }

    /// Returns the first row, if there is one.
    pub(crate) async fn fetch_optional<R: DecodedRow>(
        self,
        connection: &mut impl SqlConnection,
    ) -> anyhow::Result<Option<R>> {
        let row = match connection.as_driver_connection() {
            DriverConnection::Sqlite(connection) => {
                let row = self.into_query().fetch_optional(connection).await?;
                row.as_ref().map(R::from_row)
            }
            #[cfg(feature = "postgres")]
            DriverConnection::Postgres(connection, monitor) => {
                let response = self.into_query().fetch_optional(connection);
                let row = monitor.await_response(response).await?;
                row.as_ref().map(R::from_row)
            }
        };
        Ok(row.transpose()?)
    }

    /// Returns the first row, and fails if there is none.
    pub(crate) async fn fetch_one<R: DecodedRow>(
        self,
        connection: &mut impl SqlConnection,
    ) -> anyhow::Result<R> {
        let sql = self.sql.clone();
        let row = self.fetch_optional(connection).await?;
        row.with_context(|| format!("the query `{}` returned no row", sql.as_str()))
    }

    /// Returns whether the query has at least one row.
    pub(crate) async fn has_rows(
        self,
        connection: &mut impl SqlConnection,
    ) -> anyhow::Result<bool> {
        Ok(self.fetch_optional::<()>(connection).await?.is_some())
    }

    /// Returns all rows.
    pub(crate) async fn fetch_all<R: DecodedRow>(
        self,
        connection: &mut impl SqlConnection,
    ) -> anyhow::Result<Vec<R>> {
        let mut rows = Vec::new();
        let collect_row = |row| {
            rows.push(row);
            Ok(())
        };
        self.visit_rows(connection, collect_row).await?;
        Ok(rows)
    }

    /// Deserializes all rows of a query that selects one column of JSON text.
    pub(crate) async fn fetch_json<T: DeserializeOwned>(
        self,
        connection: &mut impl SqlConnection,
    ) -> anyhow::Result<Vec<T>> {
        let rows: Vec<(String,)> = self.fetch_all(connection).await?;
        rows.iter()
            .map(|(json,)| Ok(serde_json::from_str(json)?))
            .collect()
    }

    /// Passes each row to `visit_row` as it arrives, for results that may be too large to hold in
    /// memory.
    pub(crate) async fn visit_rows<R: DecodedRow>(
        self,
        connection: &mut impl SqlConnection,
        mut visit_row: impl FnMut(R) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        match connection.as_driver_connection() {
            DriverConnection::Sqlite(connection) => {
                let mut rows = self.into_query().fetch(connection);
                while let Some(row) = rows.try_next().await? {
                    visit_row(R::from_row(&row)?)?;
                }
            }
            #[cfg(feature = "postgres")]
            DriverConnection::Postgres(connection, monitor) => {
                let mut rows = self.into_query().fetch(connection);
                while let Some(row) = monitor.await_response(rows.try_next()).await? {
                    visit_row(R::from_row(&row)?)?;
                }
            }
        }
        Ok(())
    }

    fn into_query<Driver>(self) -> Query<'static, Driver, Driver::Arguments>
    where
        Driver: sqlx::Database,
        i64: Encode<'a, Driver> + Type<Driver>,
        &'a str: Encode<'a, Driver> + Type<Driver>,
        Cow<'a, [u8]>: Encode<'a, Driver> + Type<Driver>,
        Option<&'a [u8]>: Encode<'a, Driver> + Type<Driver>,
    {
        let mut query = sqlx::query(self.sql);
        for parameter in self.parameters {
            query = match parameter {
                SqlParameter::Integer(value) => query.bind(value),
                SqlParameter::Text(value) => query.bind(value),
                SqlParameter::Bytes(value) => query.bind(value),
                SqlParameter::OptionalBytes(value) => query.bind(value),
            };
        }
        query
    }
}
