//! Spreads work over the cores, and hands its results back in order.

use std::{
    collections::VecDeque,
    io, mem,
    sync::{Mutex, mpsc},
    thread,
};

/// More would only wait for the one thread that records.
const THREADS_MAX: usize = 4;
/// Small items travel together, since waking a thread costs as much as the work on one.
const GROUP_BYTES_MIN: usize = 256 << 10;

/// Calls `work` on other threads, and `take` on this one in the order of `items`.
///
/// The items that are begun but not yet taken have at most `bytes_max` together. What has more
/// passes alone. An error from `take` ends it all.
pub(super) fn map_in_order<T: Send, R: Send>(
    mut items: impl Iterator<Item = T>,
    bytes_of: impl Fn(&T) -> usize,
    bytes_max: usize,
    work: impl Fn(T) -> R + Sync,
    take: impl FnMut(R) -> io::Result<()>,
) -> io::Result<()> {
    let feed = |push: Push<'_, T>| items.try_for_each(|item| push(bytes_of(&item), item));
    map_pushed(feed, bytes_max, work, take)
}

/// Is given an item after its bytes.
pub(super) type Push<'a, T> = &'a mut dyn FnMut(usize, T) -> io::Result<()>;

/// The same for the items that `feed` pushes. If that fails by itself, they are still all taken.
pub(super) fn map_pushed<T: Send, R: Send, Fed>(
    feed: impl FnOnce(Push<'_, T>) -> io::Result<Fed>,
    bytes_max: usize,
    work: impl Fn(T) -> R + Sync,
    mut take: impl FnMut(R) -> io::Result<()>,
) -> io::Result<Fed> {
    let (queue, jobs) = mpsc::channel::<Job<T, R>>();
    let jobs = Mutex::new(jobs);
    let next_job = || jobs.lock().ok()?.recv().ok();
    let serve = || {
        while let Some((group, reply)) = next_job() {
            // After an error, no one waits for it.
            reply.send(group.into_iter().map(&work).collect()).ok();
        }
    };
    // The closure owns the queue, so the threads end when it returns.
    thread::scope(move |scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from).min(THREADS_MAX) {
            scope.spawn(serve);
        }
        let mut groups = Groups { queue, begun: VecDeque::new(), bytes_max, take: &mut take };
        let (mut group, mut group_bytes, mut has_failed) = (Vec::new(), 0, false);
        let fed = feed(&mut |bytes, item| {
            group.push(item);
            group_bytes += bytes;
            if group_bytes < GROUP_BYTES_MIN {
                return Ok(());
            }
            let begun = groups.begin(mem::take(&mut group), mem::take(&mut group_bytes));
            begun.inspect_err(|_| has_failed = true)
        });
        if !has_failed {
            groups.begin(group, group_bytes)?;
            groups.take_all()?;
        }
        fed
    })
}

type Job<T, R> = (Vec<T>, mpsc::SyncSender<Vec<R>>);

struct Groups<'a, T, R> {
    queue: mpsc::Sender<Job<T, R>>,
    /// Each with its bytes.
    begun: VecDeque<(mpsc::Receiver<Vec<R>>, usize)>,
    bytes_max: usize,
    take: &'a mut dyn FnMut(R) -> io::Result<()>,
}

impl<T, R> Groups<'_, T, R> {
    fn begin(&mut self, group: Vec<T>, bytes: usize) -> io::Result<()> {
        while self.begun.iter().map(|(_, bytes)| bytes).sum::<usize>() + bytes > self.bytes_max
            && self.take_first()?
        {}
        let (reply, results) = mpsc::sync_channel(1);
        self.queue.send((group, reply)).expect("the jobs outlive the scope");
        self.begun.push_back((results, bytes));
        Ok(())
    }

    /// False if none is begun.
    fn take_first(&mut self) -> io::Result<bool> {
        let Some((results, _)) = self.begun.pop_front() else { return Ok(false) };
        // It fails only if its thread has panicked, which the scope passes on.
        results.recv().map_err(io::Error::other)?.into_iter().try_for_each(&mut self.take)?;
        Ok(true)
    }

    fn take_all(mut self) -> io::Result<()> {
        while self.take_first()? {}
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io,
        sync::atomic::{AtomicUsize, Ordering::SeqCst},
    };

    use super::{GROUP_BYTES_MIN, Push, map_in_order, map_pushed};

    #[test]
    fn results_come_in_order_and_the_work_stays_within_its_bytes() {
        // Items of a group each, small ones, and ones that pass alone.
        for (bytes, ahead_max) in
            [(GROUP_BYTES_MIN, 3), (GROUP_BYTES_MIN / 4, 12), (4 * GROUP_BYTES_MIN, 1)]
        {
            let (begun, mut taken) = (AtomicUsize::new(0), Vec::new());
            let work = |item: usize| {
                begun.fetch_add(1, SeqCst);
                item
            };
            map_in_order(
                0..101,
                |_| bytes,
                3 * GROUP_BYTES_MIN,
                work,
                |item| {
                    assert!(begun.load(SeqCst) <= taken.len() + ahead_max);
                    taken.push(item);
                    Ok(())
                },
            )
            .unwrap();
            assert_eq!(taken, Vec::from_iter(0..101));
        }
    }

    #[test]
    fn what_was_pushed_before_a_fault_is_taken() {
        let feed = |push: Push<'_, u64>| {
            (0..7).try_for_each(|item| push(GROUP_BYTES_MIN / 2, item))?;
            Err::<(), _>(io::Error::other("cut off"))
        };
        let mut taken = Vec::new();
        let take = |item| {
            taken.push(item);
            Ok(())
        };
        let ended = map_pushed(feed, 2 * GROUP_BYTES_MIN, |item| item, take);
        assert_eq!(ended.unwrap_err().to_string(), "cut off");
        assert_eq!(taken, Vec::from_iter(0..7));
    }

    #[test]
    fn an_error_ends_endless_work() {
        let take = |item: u64| if item < 5 { Ok(()) } else { Err(io::Error::other("enough")) };
        let ended =
            map_in_order(0_u64.., |_| GROUP_BYTES_MIN, 3 * GROUP_BYTES_MIN, |item| item, take);
        assert_eq!(ended.unwrap_err().to_string(), "enough");
    }
}
