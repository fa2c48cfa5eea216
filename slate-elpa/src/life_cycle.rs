//! The exported functions that compute nothing. Those that start with `slate_elpa_` serve methods that ELPA has only in
//! Fortran.

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::io::{Write, stdout};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Instant;

use crate::object::Object;
use crate::settings::{Error, Result};

/// The first version of ELPA that had this interface.
const EARLIEST_API_VERSION: c_int = 20170403;

/// The names of the error codes, from 0 downwards.
const ERROR_NAMES: [&CStr; 14] = [
    c"ELPA_OK",
    c"ELPA_ERROR",
    c"ELPA_ERROR_ENTRY_NOT_FOUND",
    c"ELPA_ERROR_ENTRY_INVALID_VALUE",
    c"ELPA_ERROR_ENTRY_ALREADY_SET",
    c"ELPA_ERROR_ENTRY_NO_STRING_REPRESENTATION",
    c"ELPA_ERROR_SETUP",
    c"ELPA_ERROR_CRITICAL",
    c"ELPA_ERROR_API_VERSION",
    c"ELPA_ERROR_AUTOTUNE_API_VERSION",
    c"ELPA_ERROR_AUTOTUNE_OBJECT_CHANGED",
    c"ELPA_ERROR_ENTRY_READONLY",
    c"ELPA_ERROR_CANNOT_OPEN_FILE",
    c"ELPA_ERROR_DURING_COMPUTATION",
];

/// The state of an autotuning, in any file or printout.
const NOTHING_TO_TUNE: &str = "This library takes the place of ELPA, and has nothing to tune.\n";

type Handle<'a> = Option<&'a mut Object>;
type ErrorOutput<'a> = Option<&'a mut c_int>;

/// The state of an autotuning. It is empty, but its address is not null.
type Tuning = Option<Box<u8>>;

/// A C string that the program has passed.
#[repr(transparent)]
struct Text(*const c_char);

impl Text {
    fn bytes(&self) -> &[u8] {
        // SAFETY: the program passes a C string, which outlives the call.
        if self.0.is_null() { &[] } else { unsafe { CStr::from_ptr(self.0) }.to_bytes() }
    }

    fn name(&self) -> String {
        String::from_utf8_lossy(self.bytes()).into_owned()
    }

    fn path(&self) -> PathBuf {
        OsStr::from_bytes(self.bytes()).into()
    }
}

fn code(outcome: Result<()>) -> c_int {
    outcome.map_or_else(|error| error as c_int, |()| 0)
}

fn report(error: ErrorOutput, outcome: Result<()>) {
    error.into_iter().for_each(|error| *error = code(outcome));
}

fn with<R>(handle: Handle, work: impl FnOnce(&mut Object) -> Result<R>) -> Result<R> {
    handle.ok_or(Error::General).and_then(work)
}

fn read(file: Text) -> Result<String> {
    std::fs::read_to_string(file.path()).or(Err(Error::CannotOpenFile))
}

/// Writes the `text` of an object to a file, or else prints it. As in ELPA, only the first rank does so.
fn write(handle: Handle, file: Option<Text>, text: fn(&Object) -> String) -> Result<()> {
    with(handle, |object| {
        if object.settings.integer("process_id").is_ok_and(|rank| rank > 0) {
            return Ok(());
        }
        let text = text(object);
        let written =
            file.map_or_else(|| stdout().write_all(text.as_bytes()), |file| std::fs::write(file.path(), &text));
        written.or(Err(Error::CannotOpenFile))
    })
}

#[unsafe(no_mangle)]
extern "C" fn elpa_init(api_version: c_int) -> c_int {
    code((api_version >= EARLIEST_API_VERSION).then_some(()).ok_or(Error::ApiVersion))
}

#[unsafe(no_mangle)]
extern "C" fn elpa_uninit(error: ErrorOutput) {
    report(error, Ok(()));
}

#[unsafe(no_mangle)]
extern "C" fn elpa_strerr(error: c_int) -> *const c_char {
    let index = usize::try_from(-i64::from(error)).ok();
    index.and_then(|index| ERROR_NAMES.get(index)).unwrap_or(&c"(not an error code of ELPA)").as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn elpa_allocate(error: ErrorOutput) -> Box<Object> {
    report(error, Ok(()));
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn elpa_deallocate(_: Option<Box<Object>>, error: ErrorOutput) {
    report(error, Ok(()));
}

#[unsafe(no_mangle)]
extern "C" fn elpa_setup(handle: Handle) -> c_int {
    code(with(handle, Object::set_up))
}

/// The GPUs are opened at the first call that computes.
#[unsafe(no_mangle)]
extern "C" fn elpa_setup_gpu(handle: Handle) -> c_int {
    code(with(handle, |_| Ok(())))
}

#[unsafe(no_mangle)]
extern "C" fn elpa_set_integer(handle: Handle, name: Text, value: c_int, error: ErrorOutput) {
    report(error, with(handle, |object| object.settings.set_integer(&name.name(), value)));
}

#[unsafe(no_mangle)]
extern "C" fn elpa_set_double(handle: Handle, name: Text, value: f64, error: ErrorOutput) {
    report(error, with(handle, |object| object.settings.set_real(&name.name(), value)));
}

#[unsafe(no_mangle)]
extern "C" fn elpa_set_float(handle: Handle, name: Text, value: f32, error: ErrorOutput) {
    elpa_set_double(handle, name, value.into(), error);
}

#[unsafe(no_mangle)]
extern "C" fn elpa_get_integer(handle: Handle, name: Text, value: &mut c_int, error: ErrorOutput) {
    report(error, with(handle, |object| object.settings.integer(&name.name())).map(|found| *value = found));
}

#[unsafe(no_mangle)]
extern "C" fn elpa_get_double(handle: Handle, name: Text, value: &mut f64, error: ErrorOutput) {
    report(error, with(handle, |object| object.settings.real(&name.name())).map(|found| *value = found));
}

#[unsafe(no_mangle)]
extern "C" fn elpa_get_float(handle: Handle, name: Text, value: &mut f32, error: ErrorOutput) {
    report(error, with(handle, |object| object.settings.real(&name.name())).map(|found| *value = found as f32));
}

#[unsafe(no_mangle)]
extern "C" fn slate_elpa_can_set(handle: Handle, name: Text, value: c_int) -> c_int {
    code(with(handle, |object| object.settings.can_set(&name.name(), value)))
}

/// Returns 1 or 0, or an error code.
#[unsafe(no_mangle)]
extern "C" fn slate_elpa_is_set(handle: Handle, name: Text) -> c_int {
    with(handle, |object| object.settings.is_set(&name.name())).map_or_else(|error| error as c_int, c_int::from)
}

#[unsafe(no_mangle)]
extern "C" fn elpa_print_settings(handle: Handle, error: ErrorOutput) {
    report(error, write(handle, None, |object| object.settings.text()));
}

#[unsafe(no_mangle)]
extern "C" fn elpa_store_settings(handle: Handle, file: Text, error: ErrorOutput) {
    report(error, write(handle, Some(file), |object| object.settings.text()));
}

#[unsafe(no_mangle)]
extern "C" fn elpa_load_settings(handle: Handle, file: Text, error: ErrorOutput) {
    report(error, with(handle, |object| object.settings.load(&read(file)?)));
}

#[unsafe(no_mangle)]
extern "C" fn elpa_timer_start(object: &mut Object, name: Text) {
    object.timers.entry(name.name()).or_default().started = Some(Instant::now());
}

#[unsafe(no_mangle)]
extern "C" fn elpa_timer_stop(object: &mut Object, name: Text) {
    let timer = object.timers.entry(name.name()).or_default();
    timer.total += timer.started.take().map(|start| start.elapsed()).unwrap_or_default();
}

/// Returns the seconds of a timer that the program has run, or zero.
#[unsafe(no_mangle)]
extern "C" fn slate_elpa_seconds(object: &Object, name: Text) -> f64 {
    object.timers.get(&name.name()).map_or(0.0, |timer| timer.total.as_secs_f64())
}

/// Prints the timer `name`, or all timers if that is empty.
#[unsafe(no_mangle)]
extern "C" fn elpa_print_times(object: &Object, name: Text) {
    for (name, timer) in object.timers.iter().filter(|(own, _)| name.bytes().is_empty() || **own == name.name()) {
        let _ = writeln!(stdout(), "{name}: {:.6} seconds", timer.total.as_secs_f64());
    }
}

#[unsafe(no_mangle)]
extern "C" fn elpa_autotune_set_api_version(_: Handle, api_version: c_int, error: ErrorOutput) {
    error.into_iter().for_each(|error| *error = elpa_init(api_version));
}

#[unsafe(no_mangle)]
extern "C" fn elpa_autotune_setup(_: Handle, _level: c_int, _domain: c_int, error: ErrorOutput) -> Tuning {
    report(error, Ok(()));
    Some(Box::default())
}

/// Returns whether more steps follow, which they never do.
#[unsafe(no_mangle)]
extern "C" fn elpa_autotune_step(_: Handle, _: Option<&u8>, error: ErrorOutput) -> c_int {
    report(error, Ok(()));
    0
}

#[unsafe(no_mangle)]
extern "C" fn elpa_autotune_set_best(_: Handle, _: Option<&u8>, error: ErrorOutput) {
    report(error, Ok(()));
}

#[unsafe(no_mangle)]
extern "C" fn elpa_autotune_print_best(handle: Handle, _: Option<&u8>, error: ErrorOutput) {
    report(error, write(handle, None, |_| NOTHING_TO_TUNE.to_owned()));
}

#[unsafe(no_mangle)]
extern "C" fn elpa_autotune_print_state(handle: Handle, tuning: Option<&u8>, error: ErrorOutput) {
    elpa_autotune_print_best(handle, tuning, error);
}

#[unsafe(no_mangle)]
extern "C" fn elpa_autotune_save_state(handle: Handle, _: Option<&u8>, file: Text, error: ErrorOutput) {
    report(error, write(handle, Some(file), |_| NOTHING_TO_TUNE.to_owned()));
}

#[unsafe(no_mangle)]
extern "C" fn elpa_autotune_load_state(_: Handle, _: Option<&u8>, file: Text, error: ErrorOutput) {
    report(error, read(file).map(drop));
}

#[unsafe(no_mangle)]
extern "C" fn elpa_autotune_deallocate(_: Tuning, error: ErrorOutput) {
    report(error, Ok(()));
}
