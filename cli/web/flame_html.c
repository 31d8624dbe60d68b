#include "cli/web/flame_html.h"

#include "cli/web/assets.h"
#include "cli/web/flame_json.h"

/* Only "<" can end a script element or start a comment in it, and JSON has it only in strings. */
static void write_script_data(FILE *file, const char *json) {
    for (const char *bracket; (bracket = strchr(json, '<')); json = bracket + 1) {
        (void)fwrite(json, 1, bracket - json, file);
        (void)fputs("\\u003c", file);
    }
    (void)fputs(json, file);
}

int flame_html_write(FILE *file, const FlameGraph *graph) {
    json_t *notes = json_array();
    for (size_t i = 0; i < graph->note_count; i++)
        json_array_append_new(notes, json_text(graph->notes[i]));
    CLEANUP(json_decrefp)
    json_t *head = json_pack("{so so so}", "title", json_text(graph->title), "notes", notes, "unit",
                             json_text(graph->unit));
    CLEANUP(buffer_clear) Buffer json = {0};
    int r = flame_json_append(&json, head, graph);
    if (r == 0 && graph->turned) {
        FlameGraph turned = {graph->turned, .is_diff = graph->is_diff,
                             .inverted = !graph->inverted};
        json.bytes.count--;
        buffer_append_text(&json, ",\"turned\":");
        r = flame_json_append(&json, head, &turned);
        buffer_u8(&json, '}');
    }
    if (r < 0 || !buffer_text(&json))
        return -ENOMEM;
    const char *page = saved_page->content, *data = strstr(page, SAVED_PAGE_DATA);
    (void)fwrite(page, 1, data - page, file);
    write_script_data(file, buffer_text(&json));
    (void)fputs(data + strlen(SAVED_PAGE_DATA), file);
    return 0;
}
