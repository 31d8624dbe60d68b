/* Tells a change on one host from a change on all. */
#pragma once

#include "report/explain/finding.h"

/* Of alike findings on different hosts the first stays, and counts the others. */
void hosts_merge_findings(Findings *findings, const Inquiry *inquiries, size_t count);
