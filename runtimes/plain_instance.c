#include "runtimes/plain_instance.h"

#include "runtimes/remote_capture.h"

typedef struct PlainInstance {
    Instance instance;
    CaptureLayout layout;
    Remote remote;
} PlainInstance;

int plain_instance_new(const RuntimeTarget *target, const CaptureLayout *layout, Instance **ret,
                       Error *error) {
    PlainInstance *self = calloc(1, sizeof(*self));
    if (!self)
        return error_out_of_memory(error);
    self->layout = *layout;
    self->remote.fd = target->memory_fd;
    self->instance =
        (Instance){&self->remote, &self->layout, sizeof(self->layout), .layout_is_final = true};
    *ret = &self->instance;
    return 0;
}

int plain_instance_attach(LayOutFunction *lay_out, const RuntimeTarget *target,
                          const RuntimeFile *file, Instance **ret, Error *error) {
    CaptureLayout layout = {0};
    int r = lay_out(file, &layout, error);
    return r < 0 ? r : plain_instance_new(target, &layout, ret, error);
}

void plain_instance_refresh(Instance *instance, const RuntimeBatch *batch) {
    instance->memory->allowance = batch->sample_count * REMOTE_CAPTURE_ALLOWANCE;
}

void plain_instance_free(Instance *instance) {
    free(instance);
}
