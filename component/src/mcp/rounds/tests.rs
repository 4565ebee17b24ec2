use super::*;

/// Plays the host's part: it keeps the stored questions, and the rounds between calls.
struct Task {
    rounds: String,
    asked: Vec<Asked>,
    texts: Vec<String>,
}

impl Task {
    fn new() -> Self {
        Self { rounds: "null".into(), asked: Vec::new(), texts: Vec::new() }
    }

    fn asking(&self, text: &str) -> [Asking; 1] {
        let same = self.asked.iter().zip(&self.texts).filter(|(_, it)| *it == text);
        [Asking { name: r#""it""#.into(), same_as: same.map(|(it, _)| it.key.clone()).collect() }]
    }

    fn store(&mut self, key: &str, text: &str) {
        if self.asked.iter().all(|it| it.key != key) {
            self.asked.push(Asked { key: key.into(), answered: false });
            self.texts.push(text.into());
        }
    }

    fn answer(&mut self) {
        self.asked.iter_mut().for_each(|it| it.answered = true);
    }

    /// Asks inside a run, and so stores no rounds.
    fn ask(&mut self, position: &mut Position, text: &str) -> String {
        let (next, mut keys) = ask(&position.rounds, &self.asked, &self.asking(text)).unwrap();
        *position = next;
        self.store(&keys[0], text);
        keys.remove(0)
    }

    /// Ends a round with one question. Gives its key, and whether the task parks.
    fn round(&mut self, text: &str) -> (String, bool) {
        let round = end_round(&self.rounds, &self.asked, &self.asking(text), StateChange::Changed);
        let Round { position, park_ms } = round.unwrap();
        let key = position.last_round.unwrap().remove(0).key;
        self.rounds = position.rounds;
        self.store(&key, text);
        self.answer();
        (key, park_ms.is_some())
    }

    fn pause(&mut self, state: StateChange) -> u64 {
        let round = end_round(&self.rounds, &self.asked, &[], state).unwrap();
        self.rounds = round.position.rounds;
        round.park_ms.unwrap()
    }

    fn rerun(&self, safety: Safety) -> Position {
        resume(&self.rounds, &self.asked, safety, Some(0)).unwrap()
    }

    fn starts_over(&mut self, safety: Safety, code: i64) -> bool {
        let recovery = recover(&self.rounds, &self.asked, safety, code).unwrap();
        let Recovery::StartOver(position) = recovery else { return false };
        assert_eq!(position.last_round, Some(Vec::new()));
        self.rounds = position.rounds;
        true
    }
}

#[test]
fn a_question_that_comes_again_in_a_later_round_is_asked_again() {
    let mut task = Task::new();
    assert_eq!(task.round("sure?"), ("q1".into(), true));
    task.rounds = task.rerun(Safety::ReadOnly).rounds;
    assert_eq!(task.round("sure?"), ("q2".into(), true));
}

#[test]
fn a_call_that_starts_over_asks_again_unless_it_is_read_only() {
    for (safety, key, parks) in [
        (Safety::ReadOnly, "q1", false),
        (Safety::Idempotent, "q2", true),
        (Safety::Repeatable, "q2", true),
    ] {
        let mut rejected = Task::new();
        rejected.round("empty the trash?");
        assert!(rejected.starts_over(safety, -32602));
        assert_eq!(rejected.round("empty the trash?"), (key.into(), parks));

        let mut lost = Task::new();
        lost.ask(&mut lost.rerun(safety), "empty the trash?");
        lost.answer();
        assert_eq!(lost.ask(&mut lost.rerun(safety), "empty the trash?"), key);
    }
}

#[test]
fn a_rerun_takes_over_a_question_that_is_still_open() {
    let mut task = Task::new();
    task.ask(&mut task.rerun(Safety::Idempotent), "sure?");
    assert_eq!(task.ask(&mut task.rerun(Safety::Idempotent), "sure?"), "q1");
}

#[test]
fn every_replay_gives_each_question_the_key_that_it_had() {
    let mut random = fastrand::Rng::with_seed(11);
    for _ in 0..200 {
        let texts: Vec<_> = (0..8).map(|_| ["a", "b", "c"][random.usize(..3)]).collect();
        let mut task = Task::new();
        task.round(texts[0]);
        for reached in 1..=texts.len() {
            let mut position = task.rerun(Safety::Resumable);
            task.rounds = position.rounds.clone();
            for (index, text) in texts[..reached].iter().enumerate() {
                assert_eq!(task.ask(&mut position, text), format!("q{}", index + 2), "{texts:?}");
            }
            task.answer();
        }
    }
}

#[test]
fn starting_over_is_bounded_until_something_new_is_asked() {
    let mut task = Task::new();
    task.round("first");
    assert!(!task.starts_over(Safety::Never, -32602));
    assert!(!task.starts_over(Safety::ReadOnly, -32603));
    for text in ["first", "first", "second", "first", "first", "first"] {
        assert!(task.starts_over(Safety::Idempotent, -32602));
        task.round(text);
    }
    assert!(!task.starts_over(Safety::Idempotent, -32602));
}

#[test]
fn progress_has_no_pause_and_polling_backs_off() {
    let mut task = Task::new();
    let polls: Vec<_> = (0..9).map(|_| task.pause(StateChange::Same)).collect();
    assert_eq!(polls, [50, 100, 200, 400, 800, 1600, 3200, 5000, 5000]);
    assert_eq!(task.pause(StateChange::Changed), 0);
    assert_eq!(task.pause(StateChange::Same), 50);

    task.round("go on?");
    assert_eq!((0..100).map(|_| task.pause(StateChange::Changed)).sum::<u64>(), 0);
    assert_eq!(task.pause(StateChange::Changed), 100);
    assert!(end_round("null", &[], &[], StateChange::Absent).is_err());
}

#[test]
fn rounds_that_lack_any_field_are_unreadable() {
    let whole: serde_json::Map<_, _> = serde_json::from_str(&Rounds::default().to_json()).unwrap();
    for field in whole.keys() {
        let mut damaged = whole.clone();
        damaged.remove(field);
        let resumed =
            resume(&serde_json::to_string(&damaged).unwrap(), &[], Safety::ReadOnly, None);
        assert!(matches!(resumed, Err(CannotRun::Unreadable(why)) if why.contains(field)));
    }
}
