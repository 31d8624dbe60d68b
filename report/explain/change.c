#include "report/explain/change.h"

void append_selector_value(Buffer *text, const char *name) {
    for (bool is_glob = pattern_is_glob(name); *name; name++)
        buffer_printf(text, is_glob && strchr("*?[", *name) ? "[%c]" : "%c", *name);
}

int selection_add_name(Selection *selection, const char *selector, const char *name, Error *error) {
    CLEANUP(buffer_clear) Buffer value = {0};
    append_selector_value(&value, name);
    if (!buffer_text(&value))
        return error_out_of_memory(error);
    return *name ? selection_add(selection, selector, buffer_text(&value), error) : 0;
}

int selection_add_pid(Selection *selection, uint32_t pid, Error *error) {
    char text[16];
    (void)snprintf(text, sizeof(text), "%u", pid);
    return pid == ID_UNKNOWN ? 0 : selection_add(selection, "pid", text, error);
}

size_t who_selectors(const Who *who, Selector ret[WHO_SELECTORS]) {
    const Selector all[WHO_SELECTORS] = {
        {"unit", who->unit},
        {"cgroup", who->cgroup[0] == '/' && who->cgroup[1] ? who->cgroup : ""},
        {"pod", who->pod},
        {"container", *who->pod ? who->container : ""},
        {"app", who->app}};
    size_t count = 0;
    for (size_t i = 0; i < WHO_SELECTORS; i++)
        if (*all[i].value)
            ret[count++] = all[i];
    return count;
}

int inquiry_select(const Inquiry *inquiry, const char *event, const Who *who, Selection *selection,
                   Query *ret, Error *error) {
    *ret = inquiry->query;
    ret->selection = selection;
    ret->files = inquiry->history.coverage.files;
    if (selection_copy(&inquiry->selection, selection) < 0)
        return error_out_of_memory(error);
    if (event)
        selection_reset(selection, "event");
    int r = event ? selection_add_name(selection, "event", event, error) : 0;
    Selector selectors[WHO_SELECTORS];
    for (size_t i = 0, count = who ? who_selectors(who, selectors) : 0; r == 0 && i < count; i++)
        r = selection_add_name(selection, selectors[i].name, selectors[i].value, error);
    return r;
}

const char *inquiry_keep(Inquiry *inquiry, const char *text) {
    ssize_t index = text ? table_intern(&inquiry->texts, text) : -ENOENT;
    return index < 0 ? NULL : table_key(&inquiry->texts, index);
}
