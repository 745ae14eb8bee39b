// The device's header, whose functions the host may call too.
#pragma once
#pragma clang system_header
#pragma clang force_cuda_host_device begin
#include_next <cuda_fp16.h>
#pragma clang force_cuda_host_device end
