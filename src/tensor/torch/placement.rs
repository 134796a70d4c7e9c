//! Device selection, and transfers between the host and a device.

use tch::kind::Element;
use tch::{Cuda, Tensor};

use crate::error::{Error, Result};
use crate::tensor::{Device, Matrix};

/// Fails if `device` is a GPU that this machine does not have.
pub(super) fn resolve_device(device: Device) -> Result<tch::Device> {
    let Device::Cuda(index) = device else {
        return Ok(tch::Device::Cpu);
    };
    match Cuda::device_count() as usize {
        0 => Err(Error::Device(format!(
            "device {device} was requested, but no CUDA device is available: check the GPU and its driver"
        ))),
        device_count if index >= device_count => Err(Error::Device(format!(
            "device {device} was requested, but the CUDA devices are 0 to {}",
            device_count - 1
        ))),
        _ => Ok(tch::Device::Cuda(index)),
    }
}

/// The only constructor of a tensor from host data. One dimension of `shape` may be −1.
///
/// A copy to a GPU goes through pinned memory, so that it does not wait for the queued kernels.
pub fn upload_tensor<T: Element>(values: &[T], shape: &[i64], device: tch::Device) -> Result<Tensor> {
    let tensor = Tensor::f_from_slice(values)?.f_view(shape)?;
    if !device.is_cuda() {
        return Ok(tensor);
    }
    let (is_non_blocking, forces_copy) = (true, false);
    Ok(tensor.f_internal_pin_memory(device)?.f_to_device_(device, T::KIND, is_non_blocking, forces_copy)?)
}

/// Copies a two-dimensional float32 tensor to the host, which waits for the device.
pub(super) fn download_matrix(tensor: &Tensor) -> Result<Matrix> {
    let (row_count, width) = tensor.size2()?;
    let mut matrix = Matrix::zeros(row_count as usize, width as usize);
    tensor.f_detach()?.f_copy_data(matrix.values_mut(), (row_count * width) as usize)?;
    Ok(matrix)
}

/// Makes LibTorch run the calling thread's operations on that thread alone.
///
/// Call it only on threads that oard owns: the setting is OpenMP's, which a host program may share.
pub fn disable_intraop_threads() {
    if tch::get_num_threads() != 1 {
        tch::set_num_threads(1);
    }
}
