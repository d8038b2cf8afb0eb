#pragma once

// Included by the CUDA headers. Host code needs nothing from it.
