//! What lies between the nodes and Postgres: it delays, drops and repeats what passes.

use anyhow::{Context, Result};

use crate::bindings::postgres::Statement;
use crate::bindings::sql::{DatabaseError, Value};
use crate::database::Sabotage;
use crate::world::{Address, Event, World};

impl World<'_> {
    pub async fn execute(&mut self, sender: Option<Address>, statement: Statement) -> Result<()> {
        let lost = self.is_storm() && self.chance(self.lost_statements);
        let removed =
            self.database.sabotage == Some(Sabotage::Reconcile) && statement.name == "survey";
        let down = self.now.get() < self.outage_until || removed;
        let (id, mut rows) = (statement.id, None);
        match self.random.u8(..3) {
            _ if down => {}
            0 if lost => {}
            1 if lost => {
                self.model.count("statements run after their sender gave up");
                let delay = self.random.u64(..3000);
                self.after(delay, Event::Execute(None, statement));
            }
            _ => rows = self.run(statement).await?,
        }
        let Some(sender) = sender else { return Ok(()) };
        if lost && rows.take().is_some() {
            self.model.count("replies lost after a commit");
        }
        let rows = rows.ok_or(DatabaseError { sqlstate: None, message: "connection lost".into() });
        if self.chance(3) {
            self.after(500, Event::Rows(sender, id, rows.clone()));
        }
        let delay = self.latency();
        self.after(delay, Event::Rows(sender, id, rows));
        Ok(())
    }

    async fn run(&mut self, statement: Statement) -> Result<Option<Vec<Vec<Value>>>> {
        if let ("notify", [_, Value::Texts(payloads)]) =
            (statement.name.as_str(), &statement.params[..])
        {
            for (payload, place) in payloads
                .iter()
                .flat_map(|it| (0..self.nodes.len()).map(move |at| (it, at)))
                .collect::<Vec<_>>()
            {
                let copies = if self.chance(self.lost_notifications) {
                    0
                } else {
                    1 + usize::from(self.chance(10))
                };
                for _ in 0..copies {
                    let delay = self.latency();
                    self.after(delay, Event::Notification(place, payload.clone()));
                }
            }
            return Ok(Some(vec![vec![Value::Integer(1)]]));
        }
        let rows = self.database.run(&statement, self.now.get()).await?;
        if !["read", "origin", "survey", "beat", "abandoned"].contains(&statement.name.as_str()) {
            self.model.observe(self.database.snapshot().await?).context(statement.name)?;
        }
        Ok(rows)
    }
}
