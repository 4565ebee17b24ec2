use super::Codec;
use crate::bindings::handle_types::{Key, Refusal, Terms};

const NOW: u64 = 1_800_000_000_000;

fn random(length: u64) -> Vec<u8> {
    (0..length).map(|_| fastrand::u8(..)).collect()
}

fn codec(secrets: &[Vec<u8>]) -> Codec {
    let mut codec = Codec::new(random);
    codec.configure(secrets, None).unwrap();
    codec
}

fn word() -> String {
    (0..fastrand::usize(1..12)).map(|_| fastrand::char(..)).collect()
}

fn terms() -> Terms {
    Terms {
        purpose: word(),
        owner: Some(word()),
        lifetime_ms: fastrand::u64(1..100_000),
        sealed: fastrand::bool(),
        single_use: fastrand::bool(),
    }
}

struct Sample {
    codec: Codec,
    terms: Terms,
    payload: Vec<u8>,
    handle: String,
}

impl Sample {
    fn read(&mut self, handle: &str, now: u64) -> Result<Vec<u8>, Refusal> {
        let Terms { purpose, owner, .. } = &self.terms;
        Ok(self.codec.read(handle, purpose, owner.as_deref(), now, &[])?.payload)
    }
}

fn samples(count: u64) -> impl Iterator<Item = Sample> {
    (0..count).map(|seed| {
        println!("seed {seed}");
        fastrand::seed(seed);
        let mut codec = codec(&[random(fastrand::u64(32..100))]);
        let (terms, payload) = (terms(), random(fastrand::u64(0..80)));
        let handle = codec.mint(&terms, &payload, NOW, &[]).unwrap();
        Sample { codec, terms, payload, handle }
    })
}

fn is_forged(outcome: Result<Vec<u8>, Refusal>) -> bool {
    matches!(outcome, Err(Refusal::Malformed | Refusal::NotAuthentic))
}

#[test]
fn a_handle_gives_its_payload_until_it_expires() {
    for mut sample in samples(200) {
        let (handle, end) = (sample.handle.clone(), NOW + sample.terms.lifetime_ms);
        assert_eq!(sample.read(&handle, end - 1).unwrap(), sample.payload);
        assert!(matches!(sample.read(&handle, end), Err(Refusal::Expired)));
    }
}

#[test]
fn no_single_bit_edit_is_accepted() {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
    let flips = |bytes: Vec<u8>| {
        (0..bytes.len() * 8).map(move |bit| {
            let mut edited = bytes.clone();
            edited[bit / 8] ^= 1 << (bit % 8);
            edited
        })
    };
    for mut sample in samples(12) {
        let of_text = flips(sample.handle.clone().into_bytes())
            .map(|text| String::from_utf8_lossy(&text).into_owned());
        let of_bytes = flips(BASE64.decode(&sample.handle).unwrap()).map(|raw| BASE64.encode(raw));
        for edited in of_text.chain(of_bytes) {
            // Long after expiry, to show that authenticity is checked first.
            assert!(is_forged(sample.read(&edited, NOW * 2)), "{edited}");
        }
    }
}

#[test]
fn no_truncation_or_other_spelling_is_accepted() {
    for mut sample in samples(24) {
        let handle = sample.handle.clone();
        let stem = &handle[..handle.len() - 1];
        let cut = (1..=handle.len()).flat_map(|n| [&handle[n..], &handle[..n - 1]]);
        let last = (' '..='~').map(|last| format!("{stem}{last}"));
        let longer = ["=", "==", "A", "AA", " ", "\n"].map(|tail| format!("{handle}{tail}"));
        let standard = handle.replace('-', "+").replace('_', "/");
        for other in cut.map(String::from).chain(last).chain(longer).chain([standard]) {
            assert!(other == handle || is_forged(sample.read(&other, NOW)), "{other}");
        }
    }
}

#[test]
fn no_other_purpose_owner_or_key_is_accepted() {
    for Sample { mut codec, terms, handle, .. } in samples(200) {
        let (purpose, owner) = (terms.purpose, terms.owner.unwrap());
        let mut read = |purpose: &str, owner| codec.read(&handle, purpose, owner, NOW, &[]);
        for other in [word(), String::new(), format!("{purpose}\0"), format!("{purpose}{owner}")] {
            assert!(matches!(read(&other, Some(&owner)), Err(Refusal::WrongPurpose)));
        }
        let (stranger, longer) = (word(), format!("{owner}\0"));
        for other in [None, Some(stranger.as_str()), Some(longer.as_str())] {
            assert!(matches!(read(&purpose, other), Err(Refusal::WrongOwner)));
        }
        let foreign = self::codec(&[random(32)]).read(&handle, &purpose, Some(&owner), NOW, &[]);
        assert!(matches!(foreign, Err(Refusal::NotAuthentic)));
    }
}

#[test]
fn database_keys_are_asked_for_when_missing_stale_or_too_short_lived() {
    let terms = Terms { lifetime_ms: 1_000, owner: None, ..terms() };
    let keys = [Key { secret: random(32), keep_until: NOW + 60_000 }];
    let needs = |outcome| matches!(outcome, Err(Refusal::NeedsKeys(_)));
    let mut codec = Codec::new(random);
    assert!(needs(codec.mint(&terms, b"", NOW, &[])));
    let handle = codec.mint(&terms, b"", NOW, &keys).unwrap();
    assert!(codec.mint(&terms, b"", NOW + 9_999, &[]).is_ok());
    assert!(needs(codec.mint(&terms, b"", NOW + 10_000, &[])));
    assert!(needs(codec.mint(&Terms { lifetime_ms: 60_001, ..terms.clone() }, b"", NOW, &[])));

    let others = [Key { secret: random(32), keep_until: NOW }];
    let mut reader = Codec::new(random);
    let mut read = |keys: &[Key]| reader.read(&handle, &terms.purpose, None, NOW, keys);
    assert!(matches!(read(&others), Err(Refusal::NotAuthentic)));
    assert!(matches!(read(&[]), Err(Refusal::NeedsKeys(_))));
    assert!(read(&keys).is_ok());
    assert!(read(&[]).is_ok());
}
