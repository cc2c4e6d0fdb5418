//! Keeps what is costly to read, so that an open page takes little time from the fuzzers.

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

/// The timed entries of one cache are read again so rarely that this takes 0.4 % of a core.
const REST_PER_COST: f64 = 250.0;
const MIN_LIFETIME: Duration = Duration::from_secs(2);
const MAX_LIFETIME: Duration = Duration::from_secs(600);
/// A page does not wait for an entry that costs more: it gets the old one while the new is read.
const MAX_AWAITED_COST: Duration = Duration::from_millis(150);

/// Tells whether what an entry was read from has changed.
pub type Version = Vec<i64>;

/// The version of some files, which need not exist.
pub fn version_of<'a>(files: impl IntoIterator<Item = &'a Path>) -> Version {
    let stamp = |file: Metadata| [file.mtime(), file.mtime_nsec(), file.size() as i64];
    (files
        .into_iter()
        .flat_map(|it| it.metadata().map_or([0; 3], stamp)))
    .collect()
}

/// With the processor's time on this thread. The clock on the wall would count the fuzzers' time too.
pub fn with_cost<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let spent = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
    let (before, value) = (spent(), work());
    (value, spent().saturating_sub(before))
}

struct Entry<T> {
    value: Arc<T>,
    version: Version,
    read: Instant,
    cost: Duration,
}

struct Slot<T> {
    entry: Mutex<Option<Entry<T>>>,
    /// Held while the entry is read, so that several pages share one reading.
    reading: Mutex<()>,
}

/// Values by their keys. Past its capacity, the one that was used longest ago is dropped.
pub struct Cache<T> {
    slots: Mutex<Vec<(String, Arc<Slot<T>>)>>,
    capacity: usize,
}

impl<T: Send + Sync + 'static> Cache<T> {
    pub fn new(capacity: usize) -> Self {
        Self {
            slots: Mutex::default(),
            capacity,
        }
    }

    /// Reads again only if the version has changed.
    pub fn versioned(&self, key: &str, version: Version, read: impl FnOnce() -> T) -> Arc<T> {
        self.slot(key).refresh(version, Duration::MAX, read)
    }

    /// For files that change all the time: reads again after a rest that grows with the cost.
    pub fn timed(
        &self,
        key: &str,
        version: Version,
        read: impl FnOnce() -> T + Send + 'static,
    ) -> Arc<T> {
        let slot = self.slot(key);
        let known = (slot.entry.lock().as_ref())
            .map(|it| (it.value.clone(), it.cost, it.read, it.version == version));
        let Some((value, cost, time, is_same_version)) = known else {
            return slot.refresh(version, MIN_LIFETIME, read);
        };
        if is_same_version
            && (time.elapsed() < MIN_LIFETIME || time.elapsed() < self.lifetime(cost))
        {
            return value;
        } else if cost <= MAX_AWAITED_COST {
            return slot.refresh(version, MIN_LIFETIME, read);
        } else if !slot.reading.is_locked() {
            thread::spawn(move || slot.refresh(version, MIN_LIFETIME, read));
        }
        value
    }

    /// Sharing the budget by the square roots of the costs keeps a cheap entry fresh beside a dear one.
    fn lifetime(&self, cost: Duration) -> Duration {
        let root = |cost: Duration| cost.as_secs_f64().sqrt();
        let slots = self.slots.lock();
        let all: f64 = slots
            .iter()
            .filter_map(|(_, it)| Some(root(it.entry.lock().as_ref()?.cost)))
            .sum();
        Duration::from_secs_f64(REST_PER_COST * root(cost) * all).min(MAX_LIFETIME)
    }

    fn slot(&self, key: &str) -> Arc<Slot<T>> {
        let mut slots = self.slots.lock();
        let new = || {
            (
                key.to_owned(),
                Arc::new(Slot {
                    entry: Mutex::new(None),
                    reading: Mutex::new(()),
                }),
            )
        };
        let (key, slot) =
            (slots.iter().position(|it| it.0 == key)).map_or_else(new, |at| slots.remove(at));
        slots.push((key, slot.clone()));
        if slots.len() > self.capacity {
            slots.remove(0);
        }
        slot
    }
}

impl<T> Slot<T> {
    /// Keeps an entry of this version that is younger than `lifetime`.
    fn refresh(&self, version: Version, lifetime: Duration, read: impl FnOnce() -> T) -> Arc<T> {
        let _turn = self.reading.lock();
        let is_fresh = |it: &&Entry<T>| it.version == version && it.read.elapsed() < lifetime;
        if let Some(entry) = self.entry.lock().as_ref().filter(is_fresh) {
            return entry.value.clone();
        }
        let (value, cost) = with_cost(|| Arc::new(read()));
        let read = Instant::now();
        *self.entry.lock() = Some(Entry {
            value: value.clone(),
            version,
            read,
            cost,
        });
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_read_again_for_a_new_version_or_once_it_was_dropped() {
        let cache = Cache::new(2);
        let get =
            |key: &str, version: i64, value: u8| *cache.versioned(key, vec![version], || value);
        assert_eq!([get("a", 1, 1), get("a", 1, 2), get("a", 2, 3)], [1, 1, 3]);
        assert_eq!([get("b", 1, 4), get("a", 2, 5), get("c", 1, 6)], [4, 3, 6]);
        assert_eq!([get("a", 2, 7), get("b", 1, 8)], [3, 8]);
    }
}
