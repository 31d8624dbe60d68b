/* Chooses the methods that a session's patterns name, and reports what it finds. It calls nothing
 * of the JVM's. All but choice_method_name() need the caller's lock. Classes are named as in
 * source, with dots. */
#pragma once

#include "agent/class_file.h"
#include "agent/session.h"

/* Reads the patterns from the session's file, which it borrows until choice_end(). */
int choice_begin(int fd);
void choice_end(void);

void choice_report(AgentReport kind, size_t pattern, const char *format, ...) PRINTF_LIKE(3, 4);

/* The first pattern for the class, or -1. */
int choice_find_class(const char *class);
/* Whether a pattern names a method of that name. Otherwise it may be reported as near. */
bool choice_has_method(const char *class, const char *method);
/* A MethodChooser, whose context is the class's name. */
int choice_choose(void *class, const ClassMethod *method);
bool choice_has_changed(const char *class);

/* "Shop.total", or NULL unless that number is being counted. */
const char *choice_method_name(unsigned number);
