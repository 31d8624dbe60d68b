/* The verbs. Each has a file of its name, and a folder too if it needs more; what several share is
 * in common/. argv[0] is the verb, and the result is the exit status. */
#pragma once

int verb_calls(int argc, char **argv);
int verb_source(int argc, char **argv);
int verb_check(int argc, char **argv);
int verb_diff(int argc, char **argv);
int verb_events(int argc, char **argv);
int verb_explain(int argc, char **argv);
int verb_export(int argc, char **argv);
int verb_flame(int argc, char **argv);
int verb_heap(int argc, char **argv);
int verb_import(int argc, char **argv);
int verb_ps(int argc, char **argv);
int verb_push(int argc, char **argv);
int verb_record(int argc, char **argv);
int verb_serve(int argc, char **argv);
int verb_snapshot(int argc, char **argv);
int verb_status(int argc, char **argv);
int verb_timeline(int argc, char **argv);
int verb_top(int argc, char **argv);
int verb_tree(int argc, char **argv);
int verb_verify(int argc, char **argv);
int verb_waits(int argc, char **argv);
