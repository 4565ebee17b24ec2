//! Keyset pagination.

use std::num::NonZeroUsize;
use std::time::Duration;

use super::{HandleError, Handles, Payload, Terms};
use crate::cache;

/// Pages a list by the sort key of its last row, which travels in a sealed cursor. Rows added or
/// removed between pages shift nothing.
///
/// ```
/// # use mcp_durable::handles::{Handles, Payload};
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct AfterOrder(u32);
///
/// impl Payload for AfterOrder {
///     const PURPOSE: &'static str = "orders/cursor";
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let handles = Handles::with_keys([[7; 32]])?;
/// let pager = handles.pager(Some("ada"), 2.try_into()?);
/// let (mut cursor, mut pages) = (None, Vec::new());
/// loop {
///     let after = pager.after(cursor.as_deref()).await?.map_or(0, |AfterOrder(id)| id);
///     // SELECT id FROM orders WHERE id > $after ORDER BY id LIMIT $limit
///     let rows = (1..=4).filter(|id| *id > after).take(pager.limit()).collect();
///     let page = pager.page(rows, |id| AfterOrder(*id)).await?;
///     pages.push(page.items);
///     cursor = page.next_cursor;
///     if cursor.is_none() {
///         break;
///     }
/// }
/// assert_eq!(pages, [[1, 2], [3, 4]]);
/// # Ok(()) }
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Pager<'a> {
    handles: &'a Handles,
    owner: Option<&'a str>,
    size: NonZeroUsize,
    page_ttl: Duration,
}

/// One page of a list.
#[derive(Clone, Debug, PartialEq)]
pub struct Paged<T> {
    /// The rows.
    pub items: Vec<T>,
    /// The result's `nextCursor`. `None` on the last page.
    pub next_cursor: Option<String>,
}

impl Handles {
    /// Pages of `size` rows, whose cursors only `owner` can follow. Give a public list no owner,
    /// since its pages may be served to anyone from a cache.
    pub fn pager<'a>(&'a self, owner: Option<&'a str>, size: NonZeroUsize) -> Pager<'a> {
        Pager { handles: self, owner, size, page_ttl: Duration::ZERO }
    }
}

impl Pager<'_> {
    /// Says how long a page may be cached. Its cursor lasts an hour longer.
    pub fn page_ttl(self, page_ttl: Duration) -> Self {
        Self { page_ttl, ..self }
    }

    /// How many rows to fetch: one more than a page, to learn whether another follows.
    pub fn limit(&self) -> usize {
        self.size.get().saturating_add(1)
    }

    /// The key that the rows must come after. `None` for the first page.
    pub async fn after<K: Payload>(&self, cursor: Option<&str>) -> Result<Option<K>, HandleError> {
        let Some(cursor) = cursor else { return Ok(None) };
        self.handles.read(cursor, self.owner).await.map(Some)
    }

    /// Makes a page from up to [`limit`](Self::limit) rows, sorted by a `key` that is unique.
    pub async fn page<T, K: Payload>(
        &self,
        mut rows: Vec<T>,
        key: impl FnOnce(&T) -> K,
    ) -> Result<Paged<T>, HandleError> {
        let size = self.size.get();
        let mut next_cursor = None;
        if rows.len() > size {
            rows.truncate(size);
            let terms = Terms::new(cache::cursor_lifetime(self.page_ttl)?).owner(self.owner);
            let last = key(&rows[size - 1]);
            next_cursor = Some(self.handles.mint(&last, terms.sealed()).await?);
        }
        Ok(Paged { items: rows, next_cursor })
    }
}
