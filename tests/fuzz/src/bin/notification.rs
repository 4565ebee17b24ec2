//! Any payload is safe to hear, and names only tasks that it spells out.

#![no_main]

use mcp_durable_component::Hint;

libfuzzer_sys::fuzz_target!(|payload: &str| {
    let (sender, hints) = Hint::parse(payload);
    let mut words = payload.split(' ');
    assert_eq!(words.next(), Some(sender));
    for hint in hints {
        if let Hint::Changed(task) = hint {
            assert!(task.as_str().bytes().all(|byte| byte.is_ascii_alphanumeric()));
            assert!(words.any(|word| word == task.as_str()));
        }
    }
});
