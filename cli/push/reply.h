/* What becomes of a request. */
#pragma once

#include "cli/push/credentials.h"
#include "cli/push/protocol.h"

typedef enum Verdict {
    VERDICT_ACCEPTED,
    VERDICT_REFUSED,       /* this profile, for good */
    VERDICT_LATER,         /* the server is unreachable, failing or busy */
    VERDICT_MISCONFIGURED, /* a wrong URL, certificate or credential: any profile would fail */
} Verdict;

typedef struct Reply {
    Verdict verdict;
    nsec_t retry_after; /* what the server asked for, or 0 */
    Error reason;       /* if accepted, it is empty or the server's warning */
} Reply;

/* `url` and `credentials` are the request's. */
Reply reply_of_answer(const Protocol *protocol, const Answer *answer, const char *url,
                      const Credentials *credentials);
