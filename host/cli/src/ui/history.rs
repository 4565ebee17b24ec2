//! The points of the overview's charts, worked out from the counts in the nodes' heartbeats.

use std::collections::{HashMap, VecDeque};

use serde::Serialize;

/// Ten minutes, at one sample every two seconds.
const MAX_SAMPLES: usize = 300;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sample {
    at: u64,
    /// Tasks a second, over all nodes.
    completed: f64,
    failed: f64,
    waiting_ms: u64,
}

/// What a live node last reported. Its counts start at zero and only grow.
#[derive(Clone, Copy)]
pub struct Heartbeat {
    pub at: u64,
    pub completed: u64,
    pub failed: u64,
}

#[derive(Default)]
pub struct History {
    pub samples: VecDeque<Sample>,
    /// Each node's last two heartbeats. The rate between them stands until the next, so that the
    /// line does not drop to zero whenever a sample falls between two heartbeats.
    nodes: HashMap<String, [Heartbeat; 2]>,
}

impl History {
    pub fn add(
        &mut self,
        at: u64,
        nodes: impl Iterator<Item = (String, Heartbeat)>,
        waiting_ms: u64,
    ) {
        let pairs = nodes.map(|(id, latest)| match self.nodes.get(&id) {
            Some(pair) if pair[1].at == latest.at => (id, *pair),
            Some(pair) => (id, [pair[1], latest]),
            None => (id, [latest, latest]),
        });
        self.nodes = pairs.collect();

        let mut sample = Sample { at, completed: 0.0, failed: 0.0, waiting_ms };
        for [before, after] in self.nodes.values().filter(|[before, after]| before.at < after.at) {
            let seconds = (after.at - before.at) as f64 / 1000.0;
            sample.completed += after.completed.saturating_sub(before.completed) as f64 / seconds;
            sample.failed += after.failed.saturating_sub(before.failed) as f64 / seconds;
        }
        if self.samples.len() == MAX_SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back(sample);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_hold_between_heartbeats_and_nodes_come_and_go_without_spikes() {
        let mut history = History::default();
        let mut rate = |nodes: &[(&str, u64, u64)]| {
            let beats = nodes.iter().map(|&(id, at, completed)| {
                (id.to_owned(), Heartbeat { at, completed, failed: completed / 10 })
            });
            history.add(0, beats, 0);
            history.samples.back().map(|sample| (sample.completed, sample.failed)).unwrap()
        };
        assert_eq!(rate(&[("a", 1000, 9000)]), (0.0, 0.0));
        assert_eq!(rate(&[("a", 3000, 9100), ("b", 3000, 500)]), (50.0, 5.0));
        assert_eq!(rate(&[("a", 3000, 9100), ("b", 4000, 510)]), (60.0, 6.0));
        assert_eq!(rate(&[("b", 5000, 530)]), (20.0, 2.0));
    }
}
