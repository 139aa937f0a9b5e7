//! As much of corun.h as the example needs, behind types that release their handles.

use std::ffi::{c_void, CStr, CString};
use std::marker::PhantomData;
use std::mem::{size_of, size_of_val};
use std::os::raw::{c_char, c_int, c_uint};
use std::ptr::{null, null_mut};

type Raw = *mut c_void;
pub type Result<T> = std::result::Result<T, String>;

#[repr(C)]
struct DeviceInfo {
    id: *const c_char,
    name: *const c_char,
    driver: *const c_char,
    is_gpu: c_int,
    shares_host_memory: c_int,
    compute_units: c_uint,
    memory_bytes: usize,
}

/// A `corun_argument`, with its range spelled out. It borrows its array.
#[repr(C)]
pub struct Argument<'a> {
    kind: c_int,
    is_reached: c_int,
    value: *const c_void,
    bytes: usize,
    buffer: *const c_void,
    start: usize,
    range_bytes: usize,
    rows: usize,
    pitch: usize,
    first: isize,
    array: PhantomData<&'a ()>,
}

extern "C" {
    fn corun_last_error() -> *const c_char;
    fn corun_device_open(id: *const c_char, device: *mut Raw) -> c_int;
    fn corun_device_get_info(device: Raw, info: *mut DeviceInfo) -> c_int;
    fn corun_device_compile(
        device: Raw,
        source: *const c_char,
        name: *const c_char,
        options: *const c_char,
        kernel: *mut Raw,
    ) -> c_int;
    fn corun_queue_create(device: Raw, strategy: c_int, window: usize, queue: *mut Raw) -> c_int;
    fn corun_queue_map(
        queue: Raw,
        kernel: Raw,
        length: usize,
        width: usize,
        halo: usize,
        arguments: *const Argument,
        count: usize,
        report: *mut *const c_char,
    ) -> c_int;
    fn corun_device_release(device: Raw);
    fn corun_kernel_release(kernel: Raw);
    fn corun_queue_release(queue: Raw);
}

unsafe fn text(pointer: *const c_char) -> String {
    CStr::from_ptr(pointer).to_string_lossy().into_owned()
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|error| error.to_string())
}

fn check(status: c_int) -> Result<()> {
    match status {
        0 => Ok(()),
        _ => Err(unsafe { text(corun_last_error()) }),
    }
}

struct Handle(Raw, unsafe extern "C" fn(Raw));

impl Handle {
    fn new(release: unsafe extern "C" fn(Raw), make: impl Fn(*mut Raw) -> c_int) -> Result<Self> {
        let mut raw = null_mut();
        check(make(&mut raw))?;
        Ok(Self(raw, release))
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        unsafe { self.1(self.0) }
    }
}

pub struct Device(Handle);
pub struct Kernel(Handle);
pub struct Queue(Handle);

impl Device {
    /// An empty id takes the best device.
    pub fn open(id: &str) -> Result<Self> {
        let id = c_string(id)?;
        let open = |device| unsafe { corun_device_open(id.as_ptr(), device) };
        Handle::new(corun_device_release, open).map(Self)
    }

    pub fn id(&self) -> Result<String> {
        let mut info = std::mem::MaybeUninit::uninit();
        check(unsafe { corun_device_get_info(self.0 .0, info.as_mut_ptr()) })?;
        Ok(unsafe { text(info.assume_init().id) })
    }

    pub fn compile(&self, source: &str, name: &str) -> Result<Kernel> {
        let (source, name) = (c_string(source)?, c_string(name)?);
        let compile = |kernel| unsafe {
            corun_device_compile(self.0 .0, source.as_ptr(), name.as_ptr(), null(), kernel)
        };
        Handle::new(corun_kernel_release, compile).map(Kernel)
    }

    pub fn queue(&self) -> Result<Queue> {
        let create = |queue| unsafe { corun_queue_create(self.0 .0, 0, 0, queue) };
        Handle::new(corun_queue_release, create).map(Queue)
    }
}

impl<'a> Argument<'a> {
    fn new(kind: c_int, bytes: usize, start: usize, range_bytes: usize) -> Self {
        let zeros: Self = unsafe { std::mem::zeroed() };
        Self {
            kind,
            bytes,
            start,
            range_bytes,
            ..zeros
        }
    }

    pub fn input(array: &'a [u32]) -> Self {
        Self::new(
            1,
            size_of::<u32>(),
            array.as_ptr() as usize,
            size_of_val(array),
        )
    }

    pub fn output(array: &'a mut [u32]) -> Self {
        Self::new(
            2,
            size_of::<u32>(),
            array.as_mut_ptr() as usize,
            size_of_val(array),
        )
    }

    pub fn chunk_length() -> Self {
        Self::new(9, size_of::<i32>(), 0, 0)
    }
}

impl Queue {
    /// Waits for the result, and returns a report.
    ///
    /// # Safety
    /// The kernel must stay within its arrays, and write only the outputs.
    pub unsafe fn map(
        &mut self,
        kernel: &Kernel,
        length: usize,
        all: &[Argument],
    ) -> Result<String> {
        let mut report = null();
        let (queue, kernel) = (self.0 .0, kernel.0 .0);
        check(corun_queue_map(
            queue,
            kernel,
            length,
            0,
            0,
            all.as_ptr(),
            all.len(),
            &mut report,
        ))?;
        Ok(text(report))
    }
}
