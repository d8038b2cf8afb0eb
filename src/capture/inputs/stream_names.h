#pragma once

#include <string>

#include "capture/handles.h"

namespace streamsan {

// These two work with or without a session.
void name_stream(StreamHandle stream, const std::string& name);
// Tells the listener of each name, those given so far too.
void on_stream_named(void (*listener)(Handle stream, const std::string& name));

// Notes the calling line as the place where the program made the stream.
void note_stream_made(StreamHandle stream);

}  // namespace streamsan
