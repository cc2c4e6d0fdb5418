//! Running beside other mutators' post-processors.
//!
//! When the last post-processor answers from a buffer of its own, afl-fuzz copies the answer into
//! one of two buffers, in turn, and grows that one if need be. Its custom stage goes on writing
//! through the old address of one of them, so an output of ours that makes it grow corrupts
//! afl-fuzz's heap. If we are last, we therefore take the answer back into our own buffer. If not,
//! our outputs stay within the lengths that both buffers have held already.

use fuzzpilot_base::environment::{Environment, variable};
use fuzzpilot_controller::mutator_list;
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// After this many executions of some length, each of the two buffers has had one of them.
const EXECUTIONS_TO_GROW_BOTH: usize = 8;
/// With limited outputs, our stage lets havoc grow the buffers first, as a fragment runs only once.
const STAGES_TO_WAIT: u32 = 3;

/// Our place among the mutators that afl-fuzz has loaded.
pub(crate) struct Chain {
    /// No other post-processor runs before ours.
    pub is_first: bool,
    /// The libraries after ours. afl-fuzz has yet to load them when we start.
    unexamined: Vec<CString>,
    /// Whether a post-processor may run after ours.
    is_followed: bool,
    /// With `AFL_POST_PROCESS_KEEP_ORIGINAL`, afl-fuzz saves what is in our buffer, as unprocessed.
    keeps_original: bool,
    /// The greatest lengths executed so far, in ascending order.
    longest: [usize; EXECUTIONS_TO_GROW_BOTH],
    stages_waited: u32,
}

impl Chain {
    pub fn new(environment: &Environment, library: Option<&Path>) -> Self {
        let paths = mutator_list::paths(environment);
        let is_ours = |path: &&Path| library.is_some_and(|ours| mutator_list::is_ours(path, ours));
        let place = paths.iter().position(is_ours);
        let later = paths.iter().skip(place.map_or(0, |place| place + 1));
        Self {
            is_first: paths.len() <= 1 || place == Some(0),
            unexamined: Vec::from_iter(
                later.filter_map(|path| CString::new(path.as_os_str().as_bytes()).ok()),
            ),
            // A Python module comes after all libraries, and we cannot see its hooks.
            is_followed: variable(environment, "AFL_PYTHON_MODULE").is_some(),
            keeps_original: variable(environment, "AFL_POST_PROCESS_KEEP_ORIGINAL")
                .is_some_and(|value| value != "0"),
            longest: [0; EXECUTIONS_TO_GROW_BOTH],
            stages_waited: 0,
        }
    }

    /// To be asked at the start of each custom stage: whether ours should sit this one out.
    pub fn should_wait(&mut self) -> bool {
        self.is_followed |= self.unexamined.drain(..).any(has_post_processor);
        let should_wait = self.is_followed && self.stages_waited < STAGES_TO_WAIT;
        self.stages_waited += u32::from(should_wait);
        should_wait
    }

    #[inline]
    pub fn note_execution(&mut self, len: usize) {
        if len > self.longest[0] {
            self.longest[0] = len;
            self.longest.sort_unstable();
        }
    }

    /// The length that a mutation of `input_len` bytes may have.
    #[inline]
    pub fn max_len(&self, input_len: usize) -> usize {
        match self.is_followed {
            true => self.longest[0].max(input_len),
            false => usize::MAX,
        }
    }

    /// Whether an earlier post-processor's answer can be taken back into our buffer.
    pub fn can_take_back(&self) -> bool {
        !self.is_first && !self.is_followed && !self.keeps_original
    }
}

fn has_post_processor(library: CString) -> bool {
    // SAFETY: both names are C strings. `RTLD_NOLOAD` only finds a library that is loaded already,
    // so no code of it runs, and `dlclose` gives up just the reference taken here.
    unsafe {
        let handle = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if handle.is_null() {
            return false;
        }
        let hook = libc::dlsym(handle, c"afl_custom_post_process".as_ptr());
        libc::dlclose(handle);
        !hook.is_null()
    }
}
