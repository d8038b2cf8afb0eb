#pragma once

// Lets the sync modes name ops and follow backward passes. Safe to repeat.
extern "C" void streamsan_serve_sync_modes();
