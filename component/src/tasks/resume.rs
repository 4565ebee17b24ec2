//! Resumes a task with no node to hold it.

use crate::bindings::sql::Value;
use crate::bindings::types::Detail;
use crate::call::Call;
use crate::database::Query;
use crate::error::Result;
use crate::id::TaskId;

impl Call {
    pub async fn resume(&self, task: Option<String>) -> Result<Vec<Detail>> {
        let node = &self.node;
        task.as_deref().map(TaskId::parse).transpose()?;
        let service = Value::Text(node.settings.service.clone());
        let params = vec![service, task.map_or(Value::Null, Value::Text)];
        // After a lost reply, a second try would hide that a task may have been taken.
        let query = Query::function(&node.database, "resume", params).once().serving(self.id);
        let Some(mut row) = node.database.run(query).await?.pop() else { return Ok(Vec::new()) };
        let id = row.next()?;
        node.tell_watchers(id, u64::MAX, row.next::<Option<String>>()?.as_deref());
        Ok(vec![self.detail(self.read(id, None).await?).await?])
    }
}
