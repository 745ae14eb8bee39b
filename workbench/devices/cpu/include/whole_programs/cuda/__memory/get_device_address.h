// Hides libcu++'s own, which needs the driver API. <cuda/functional> includes it.
#pragma once
