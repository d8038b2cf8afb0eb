#pragma once

// Starting and ending a session, and what else the front ends ask of the recorder.

#include <memory>
#include <string>

#include "capture/probe.h"
#include "report/report.h"
#include "session/options.h"

namespace streamsan {

// Gives false if a session is active already. Throws Error if the options cannot be met.
bool start_session(const Options& options);
// Safe to call again.
void end_session();
// Concludes the session, but goes on watching if there is a launcher to tell. Safe to call again,
// and called by exit(). Gives the status to exit with: `status`, unless that would hide a finding.
int conclude_at_exit(int status);
bool session_is_active();
// The defaults if there is no session.
Options current_options();
Report current_report();
// A place in the session's report, at its start.
struct Mark;
std::shared_ptr<Mark> new_mark();
// What has come since the mark, which moves on.
Report take_news(Mark& mark);

// Forked children leave their journals there from now on.
void set_childrens_directory(const std::string& directory);
// Takes all queued work as done, without waiting for it, so that no later work races with it.
void forget_queued_work();

void add_note(const std::string& note);
void add_problem(const std::string& problem);

// The probe must outlive every thread.
void set_probe(Probe* probe);
void add_internal_prefix(const std::string& prefix);

// These work with or without a session.
NameId intern_name(const std::string& name, const std::string& schema = {});
void name_stream(StreamHandle stream, const std::string& name);
// Tells the listener of each name, those given so far too.
void on_stream_named(void (*listener)(Handle stream, const std::string& name));

// Notes the calling line as the place where the program made the stream.
void note_stream_made(StreamHandle stream);

}  // namespace streamsan
