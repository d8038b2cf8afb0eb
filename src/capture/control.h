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
// The program's own code has ended, and only destructors are left to run.
void note_program_end(bool is_failure);
bool program_is_ending();
// Runs before the first conclusion at exit, unless the program has failed.
void finish_before_exit(void (*finish)());
bool session_is_active();
// The defaults if there is no session.
Options current_options();

// Forked children leave their journals there from now on.
void set_childrens_directory(const std::string& directory);

}  // namespace streamsan
