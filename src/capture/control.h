#pragma once

// Starts and ends the process's session.

#include <string>

#include "session/options.h"

namespace streamsan {

// Returns false if a session is active already. Throws Error if the options cannot be met.
bool start_session(const Options& options);
// Safe to call again.
void end_session();
// Concludes the session, but goes on watching if there is a launcher to tell. Safe to call again,
// and called by exit(). Returns the status to exit with: `status`, unless that would hide a
// finding.
int conclude_at_exit(int status);
bool session_is_active();
// The defaults if there is no session.
Options current_options();

// Forked children leave their journals there from now on.
void set_childrens_directory(const std::string& directory);

}  // namespace streamsan
