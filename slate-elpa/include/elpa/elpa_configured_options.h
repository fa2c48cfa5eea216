/* The GPUs that the library can use. It finds out at run time which of them the machine has. */
#define ELPA_WITH_NVIDIA_GPU_VERSION 1
#define ELPA_WITH_AMD_GPU_VERSION 1
#define ELPA_WITH_SYCL_GPU_VERSION 0
