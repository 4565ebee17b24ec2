//! Whatever is extracted is within W3C's limits, fit for a header, and survives injection.

#![no_main]

use mcp_durable_component::trace::{extract, inject};

fn check(meta: &str) {
    let context = extract(meta);
    let state = context.parent.as_ref().and_then(|parent| parent.state.as_ref());
    for (list, bytes, members) in [(state, 512, 32), (context.baggage.as_ref(), 8192, 64)] {
        let Some(list) = list else { continue };
        assert!(list.len() <= bytes && list.split(',').count() <= members);
        assert!(list.bytes().all(|byte| matches!(byte, b'\t' | b' '..=b'~')));
    }
    assert_eq!(extract(&inject("{}", &context).unwrap()), context);
    if let Ok(injected) = inject(meta, &context) {
        serde_json::from_str::<serde::de::IgnoredAny>(&injected).unwrap();
        assert_eq!(extract(&injected), context);
    }
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    check(input);
    // One value on each line spares the fuzzer from keeping the JSON around them valid.
    let values = ["traceparent", "tracestate", "baggage"].into_iter().zip(input.split('\n'));
    check(&serde_json::Value::from_iter(values).to_string());
});
