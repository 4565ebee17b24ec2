//! No made-up text reads as a handle, and every minted handle reads back.

#![no_main]

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use mcp_durable_component::Codec;
use mcp_durable_component::bindings::handle_types::{Refusal, Terms};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut codec = Codec::new(|length| vec![1; length as usize]);
    // With a fixed key, the fuzzer would learn real handles from one input and offer them in the next.
    codec.configure(&[[input, &[7; 32]].concat()], None).unwrap();
    let Some((flags, rest)) = input.split_first() else { return };
    let (name, payload) = rest.split_at(rest.len().min(usize::from(flags >> 2)));
    let name = format!("a{}", String::from_utf8_lossy(name));
    let terms = Terms {
        purpose: name.clone(),
        owner: Some(name.clone()),
        lifetime_ms: 1,
        sealed: flags & 1 != 0,
        single_use: flags & 2 != 0,
    };
    let handle = codec.mint(&terms, payload, 0, &[]).unwrap();
    let mut read = |text: &str| codec.read(text, &name, Some(&name), 0, &[]);
    assert_eq!(read(&handle).unwrap().payload, payload);

    // Edits of a real handle get past the key id, to the code that checks the tag.
    let mut edited = BASE64_URL_SAFE_NO_PAD.decode(&handle).unwrap();
    edited.iter_mut().zip(payload).for_each(|(byte, mask)| *byte ^= mask);
    edited.truncate(edited.len().saturating_sub(usize::from(flags >> 4)));
    let encoded = [input, &edited].map(|bytes| BASE64_URL_SAFE_NO_PAD.encode(bytes));
    for text in encoded.into_iter().chain([String::from_utf8_lossy(input).into()]) {
        assert!(
            text == handle
                || matches!(read(&text), Err(Refusal::Malformed | Refusal::NotAuthentic))
        );
    }
});
