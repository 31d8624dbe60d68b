/* Where the processor goes after an instruction. */
#pragma once

/* From FLOW_JUMP on, that is never the next instruction. */
typedef enum Flow {
    FLOW_ON,
    FLOW_CALL,
    FLOW_BRANCH,
    FLOW_JUMP,
    FLOW_TABLE_JUMP,
    FLOW_RETURN,
    FLOW_STOP,
} Flow;
