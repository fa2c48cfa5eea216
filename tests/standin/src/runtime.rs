//! Imitates the vendors' devices, contexts, streams and events.

use std::ffi::{c_char, c_int, c_uint};
use std::time::Instant;

use crate::export;
use crate::machine::{
    CURRENT, Count, DRIVER_MISMATCH, Event, ILLEGAL_ADDRESS, INVALID_VALUE, NO_DEVICE, Status, gpus, machine, require,
    setting, unchecked,
};

const UNTIMED: c_uint = 2;

fn exists(device: c_int) -> Status<usize> {
    require((0..gpus() as c_int).contains(&device), "a device exists").map(|()| device as usize)
}

/// The compute capability of the NVIDIA GPU, times 10.
pub fn capability() -> usize {
    setting("STANDIN_SM").unwrap_or(90)
}

/// Returns the value of an `attribute`, from a list of codes and values.
fn look_up(known: &[(c_int, c_int)], attribute: c_int, device: c_int) -> Status<c_int> {
    exists(device)?;
    let value = known.iter().find(|(code, _)| *code == attribute).map(|(_, value)| *value);
    require(value.is_some(), "only some attributes are known").map(|()| value.unwrap_or(0))
}

/// Writes `text` to `out` as a C string.
///
/// # Safety
/// `out` must be large enough for the text and its terminating NUL.
unsafe fn write_text(out: *mut c_char, text: &str) {
    // SAFETY: the caller guarantees that `out` is large enough.
    unsafe { out.copy_from(format!("{text}\0").as_ptr().cast(), text.len() + 1) };
}

export! {
    ["cuInit", "hipInit"] (_: c_uint) {
        setting("STANDIN_BAD_DRIVER").map_or(if gpus() > 0 { Ok(()) } else { Err(NO_DEVICE) }, |_| Err(DRIVER_MISMATCH))
    }
    ["cuDriverGetVersion"] (out: *mut c_int) { *out = 13_000; Ok(()) }
    ["hipRuntimeGetVersion"] (out: *mut c_int) {
        *out = setting("STANDIN_ROCM").unwrap_or(7) as c_int * 10_000_000;
        Ok(())
    }
    ["cuDeviceGetCount", "hipGetDeviceCount"] (out: *mut c_int) { *out = gpus() as c_int; Ok(()) }
    ["cuDeviceGet", "hipDeviceGet"] (out: *mut c_int, ordinal: c_int) { exists(ordinal).map(|_| *out = ordinal) }
    ["cuDeviceGetName", "hipDeviceGetName"] (out: *mut c_char, _: c_int, device: c_int) {
        exists(device).map(|_| write_text(out, &std::env::var("STANDIN_MODEL").unwrap_or("Stand-in".into())))
    }
    ["cuDeviceGetUuid_v2", "hipDeviceGetUuid"] (out: *mut [u8; 16], device: c_int) {
        exists(device).map(|index| *out = [0xa0 + index as u8; 16])
    }
    ["cuDeviceGetPCIBusId", "hipDeviceGetPCIBusId"] (out: *mut c_char, _: c_int, device: c_int) {
        exists(device).map(|index| write_text(out, &format!("FFFF:{index:02X}:00.0")))
    }
    // An H100, unless it has another compute capability, and one half of an MI250X.
    ["cuDeviceGetAttribute"] (out: *mut c_int, attribute: c_int, device: c_int) {
        let capability = capability() as c_int;
        let ratio = if capability == 120 { 64 } else { 2 };
        let known = [(75, capability / 10), (76, capability % 10), (87, ratio)];
        let speeds = [(16, 132), (13, 1_980_000), (36, 2_619_000), (37, 5120)];
        look_up(&[&known[..], &speeds].concat(), attribute, device).map(|value| *out = value)
    }
    ["hipDeviceGetAttribute"] (out: *mut c_int, attribute: c_int, device: c_int) {
        look_up(&[(63, 110), (5, 1_700_000), (60, 1_600_000), (59, 4096)], attribute, device).map(|value| *out = value)
    }
    ["hipGetDevicePropertiesR0600"] (out: *mut c_char, device: c_int) {
        out.write_bytes(0xff, 1472);
        exists(device).map(|_| write_text(out.add(1160), "gfx90a:sramecc+:xnack-"))
    }
    ["cuGetErrorString", "hipDrvGetErrorString"] (status: c_int, out: *mut *const c_char) {
        *out = match status {
            INVALID_VALUE => c"invalid argument",
            NO_DEVICE => c"no device is detected",
            ILLEGAL_ADDRESS => c"an illegal memory access was encountered",
            _ => c"another error",
        }.as_ptr();
        Ok(())
    }
    ["hipGetLastError"] () { Ok(()) }

    ["cuDevicePrimaryCtxRetain"] (out: *mut usize, device: c_int) { exists(device).map(|index| *out = index + 1) }
    ["cuCtxGetCurrent"] (out: *mut usize) { *out = CURRENT.get(); Ok(()) }
    ["cuCtxGetDevice"] (out: *mut c_int) { exists(CURRENT.get() as c_int - 1).map(|index| *out = index as c_int) }
    ["cuCtxSetCurrent"] (context: usize) { CURRENT.set(context); Ok(()) }
    // In HIP a thread starts on device 0.
    ["hipGetDevice"] (out: *mut c_int) { CURRENT.set(CURRENT.get().max(1)); *out = CURRENT.get() as c_int - 1; Ok(()) }
    ["hipSetDevice"] (device: c_int) { exists(device).map(|index| CURRENT.set(index + 1)) }

    ["cuCtxGetStreamPriorityRange", "hipDeviceGetStreamPriorityRange"] (least: *mut c_int, greatest: *mut c_int) {
        machine().map(|_| (*least, *greatest) = (0, -5))
    }
    ["cuStreamCreateWithPriority", "hipStreamCreateWithPriority"] (out: *mut usize, _: c_uint, _: c_int) {
        machine().map(|mut machine| *out = machine.create_stream())
    }
    ["cuStreamSynchronize", "hipStreamSynchronize"] (stream: usize) {
        let mut machine = machine()?;
        machine.count(Count::Waits, 1);
        machine.synchronize(stream)
    }
    ["cuCtxSynchronize", "hipDeviceSynchronize"] () { machine()?.run_all() }
    ["cuEventCreate", "hipEventCreateWithFlags"] (out: *mut usize, flags: c_uint) {
        let mut machine = machine()?;
        let time = (flags & UNTIMED == 0).then(Default::default);
        machine.events.push(Event { point: None, was_polled: false, due: Instant::now(), time });
        *out = machine.events.len();
        Ok(())
    }
    ["cuEventRecord", "hipEventRecord"] (event: usize, stream: usize) {
        machine()?.record(event, stream)
    }
    ["cuEventQuery", "hipEventQuery"] (event: usize) { machine()?.query(event) }
    ["cuEventElapsedTime", "hipEventElapsedTime"] (out: *mut f32, start: usize, end: usize) {
        let machine = machine()?;
        *out = (machine.time_of(end)? - machine.time_of(start)?).as_secs_f32() * 1e3;
        Ok(())
    }
    ["cuStreamWaitEvent", "hipStreamWaitEvent"] (stream: usize, event: usize, _: c_uint) {
        machine()?.queue_wait(stream, event)
    }

    ["standin_counts"] (out: *mut [u64; 11]) { *out = unchecked().counts; Ok(()) }
}
