//! Task and node ids: the time, so that the primary key grows at its end, then 128 random bits.

use crate::Platform;
use crate::error::{Error, Result};

/// In ASCII order, and safe in a URL, a header and a command line.
const DIGITS: &[u8; 32] = b"0123456789abcdefghijklmnopqrstuv";
const TIME_DIGITS: usize = 11;
const LENGTH: usize = TIME_DIGITS + 26;

/// Text with the form of an id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId([u8; LENGTH]);

impl TaskId {
    /// Text of any other form names no task, and so never reaches the database.
    pub fn parse(text: &str) -> Result<Self> {
        let bytes: [u8; LENGTH] = text.as_bytes().try_into().map_err(|_| Error::not_found())?;
        // No early exit, since a branch on each random digit is mispredicted.
        let is_digit = |byte: u8| byte.is_ascii_digit() | (byte.wrapping_sub(b'a') < 22);
        let valid = bytes.iter().fold(true, |valid, byte| valid & is_digit(*byte));
        valid.then_some(Self(bytes)).ok_or_else(Error::not_found)
    }

    pub fn as_str(&self) -> &str {
        std::str::from_utf8(&self.0).expect("an id is ASCII")
    }
}

impl From<TaskId> for String {
    fn from(id: TaskId) -> Self {
        id.as_str().into()
    }
}

impl std::fmt::Debug for TaskId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.as_str())
    }
}

/// Makes ids in rising order.
#[derive(Default)]
pub struct Ids {
    last_micros: u64,
    random: Vec<u8>,
}

impl Ids {
    /// A new id.
    pub fn next(&mut self, platform: &dyn Platform) -> String {
        if self.random.is_empty() {
            self.random = platform.random(16 * 64);
        }
        let mut random = [0; 16];
        let rest = self.random.len() - 16;
        random.copy_from_slice(&self.random[rest..]);
        self.random.truncate(rest);
        self.last_micros = platform.wall_micros().max(self.last_micros + 1);

        let mut id = [0; LENGTH];
        let (time, noise) = id.split_at_mut(TIME_DIGITS);
        write_digits(time, self.last_micros.into());
        write_digits(noise, u128::from_le_bytes(random));
        TaskId(id).into()
    }
}

fn write_digits(digits: &mut [u8], mut number: u128) {
    for digit in digits.iter_mut().rev() {
        *digit = DIGITS[(number & 31) as usize];
        number >>= 5;
    }
}
