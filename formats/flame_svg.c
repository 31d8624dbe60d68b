/* The root is at the top, as in the web page: a picture cannot scroll itself, and with the root at
 * the bottom a few deep stacks would leave the first screen empty. */
#include <math.h>
#include <wchar.h>

#include "base/embedded.h"
#include "base/frame_kind.h"
#include "base/text.h"
#include "formats/flame_graph.h"
#include "report/numbers.h"

/* In pixels. */
#define WIDTH 1200
#define MARGIN 10
#define ROW_HEIGHT 17
#define LINE_HEIGHT 16
#define TITLE_HEIGHT 20
#define LEGEND_HEIGHT 22
#define CONTROLS_HEIGHT 28
#define TEXT_INSET 3
#define CHARACTER_WIDTH 6.65
#define TITLE_CHARACTER_WIDTH 9.7
#define MIN_FRAME_WIDTH (FLAME_SVG_MIN_SHARE * (WIDTH - 2 * MARGIN))
#define MIN_LABEL_CHARACTERS 3

/* One file: flame_svg.js. */
extern const EmbeddedFile flame_svg_script[];

static const char style_sheet[] =
    "text{fill:#1b1b1b;white-space:pre}.title{font-size:16px;font-weight:bold}.note{fill:#555}"
    "g:hover rect{stroke:#1b1b1b}g{cursor:pointer}.outside{display:none}.caller{opacity:.6}"
    ".match rect{fill:#eb74e1}input,button,output{margin:2px 8px 0 2px;font:inherit}";

static const Colour group_colour = {208, 214, 224};
static const Colour grew_colour = {244, 110, 98}, shrank_colour = {96, 152, 244};
static const Colour unchanged_colour = {232, 232, 232};

typedef struct Canvas {
    const FlameGraph *graph;
    Buffer svg, heading;
    double pixels_per_value;
    size_t top, rows;
    uint32_t kinds_shown;
} Canvas;

/* The end of as much of the UTF-8 as fits into `room` columns. Chinese and emoji take two each. */
static const char *end_within(const char *text, size_t room) {
    while (*text) {
        uint32_t point;
        size_t length = utf8_decode(text, &point);
        int width = wcwidth((wchar_t)point);
        size_t columns = width < 0 ? 2 : (size_t)width;
        if (columns > room)
            break;
        room -= columns;
        text += length;
    }
    return text;
}

/* Cuts the text to `most` columns, the last of which is then an ellipsis. */
static void append_xml(Buffer *svg, const char *raw, size_t most) {
    size_t length = 0;
    while (raw[length] >= ' ' && raw[length] <= '~' && raw[length] != '<' && raw[length] != '>' &&
           raw[length] != '&')
        length++;
    if (!raw[length] && length <= most) {
        buffer_append(svg, raw, length);
        return;
    }
    CLEANUP(freep) char *text = text_printable(raw);
    if (!text) {
        svg->failed = true;
        return;
    }
    const char *end = end_within(text, most);
    if (*end)
        end = end_within(text, most - 1);
    for (const char *next = text; next < end;) {
        size_t plain = MIN(strcspn(next, "<>&"), (size_t)(end - next));
        buffer_append(svg, next, plain);
        next += plain;
        if (next < end)
            buffer_append_text(svg, *next == '<' ? "&lt;" : *next == '>' ? "&gt;" : "&amp;");
        next += next < end;
    }
    buffer_append_text(svg, *end ? "\u2026" : "");
}

/* Appends `before` and a number with up to two decimals. printf would take most of the time. */
static void append_number(Buffer *svg, const char *before, double number, int decimals) {
    uint64_t scale = decimals == 0 ? 1 : decimals == 1 ? 10 : 100;
    uint64_t scaled = (uint64_t)(number * (double)scale + 0.5);
    buffer_append_text(svg, before);
    buffer_decimal(svg, scaled / scale);
    if (decimals > 0)
        buffer_u8(svg, '.');
    while ((scale /= 10) > 0)
        buffer_u8(svg, '0' + scaled / scale % 10);
}

static void append_box(Buffer *svg, double x, size_t y, double width, int height, Colour colour) {
    append_number(svg, "<rect x=\"", x, 2);
    append_number(svg, "\" y=\"", (double)y, 0);
    append_number(svg, "\" width=\"", width, 2);
    append_number(svg, "\" height=\"", height, 0);
    buffer_append_text(svg, "\" fill=\"#");
    unsigned rgb = colour.red << 16 | colour.green << 8 | colour.blue;
    for (int shift = 20; shift >= 0; shift -= 4)
        buffer_u8(svg, "0123456789abcdef"[rgb >> shift & 0xf]);
    buffer_append_text(svg, "\"/>");
}

static void append_label(Buffer *svg, const char *style, double x, size_t y, const char *text,
                         size_t most) {
    buffer_append_text(svg, "<text");
    buffer_append_text(svg, style);
    append_number(svg, " x=\"", x, 1);
    append_number(svg, "\" y=\"", (double)y, 0);
    buffer_append_text(svg, "\">");
    append_xml(svg, text, most);
    buffer_append_text(svg, "</text>");
}

static Colour blend(Colour from, Colour to, double share) {
    return (Colour){from.red + (int)((to.red - from.red) * share),
                    from.green + (int)((to.green - from.green) * share),
                    from.blue + (int)((to.blue - from.blue) * share)};
}

static Colour node_colour(const FlameGraph *graph, const CallNode *node) {
    if (graph->is_diff) {
        uint64_t larger = MAX(node->total, node->base_total);
        return blend(unchanged_colour, node->total > node->base_total ? grew_colour : shrank_colour,
                     share_of(larger - MIN(node->total, node->base_total), larger));
    }
    if (node->is_group)
        return group_colour;
    /* A shade by name tells neighbours apart, and is the same in every graph. */
    unsigned hash = 0;
    for (const char *c = node->name; *c; c++)
        hash = hash * 31 + (uint8_t)*c;
    return blend(frame_kinds[node->kind].colour, (Colour){255, 255, 255}, hash % 29 / 100.0);
}

static void append_tooltip(Canvas *canvas, const CallNode *node) {
    const FlameGraph *graph = canvas->graph;
    Buffer *svg = &canvas->svg;
    buffer_append_text(svg, "<title>");
    append_xml(svg, node->name, SIZE_MAX);
    buffer_append_text(svg, " (");
    buffer_append_text(svg, format_amount(graph->unit, node->total).text);
    append_number(svg, ", ", 100 * share_of(node->total, graph->tree->nodes.items[0].total), 2);
    buffer_append_text(svg, "%)");
    if (graph->is_diff && node->base_total == 0) {
        buffer_append_text(svg, "\nnot in the base");
    } else if (graph->is_diff) {
        double percent = 100 * (share_of(node->total, node->base_total) - 1);
        append_number(svg, percent < 0 ? "\n-" : "\n+", fmin(fabs(percent), 1e15), 1);
        buffer_append_text(svg, "% from ");
        buffer_append_text(svg, format_amount(graph->unit, node->base_total).text);
    }
    if (!node->is_group) {
        buffer_u8(svg, '\n');
        buffer_append_text(svg, frame_kind_name(node->kind));
        buffer_append_text(svg, node->module ? " in " : "");
    }
    append_xml(svg, node->module ?: "", SIZE_MAX);
    buffer_append_text(svg, "</title>");
}

static double node_width(const Canvas *canvas, uint32_t index) {
    return (double)canvas->graph->tree->nodes.items[index].total * canvas->pixels_per_value;
}

/* A Java name that does not fit gives up its packages before its class and method. */
static const char *label_of(const CallNode *node, size_t characters) {
    const char *name = node->name, *dot;
    bool is_java = node->kind >= FRAME_JAVA_INTERPRETED && node->kind <= FRAME_JAVA_INLINED;
    while (is_java && strlen(name) > characters && (dot = strchr(name, '.')) &&
           strchr(dot + 1, '.'))
        name = dot + 1;
    return name;
}

/* `start` is the value of all that lies to the frame's left. */
static void append_frame(Canvas *canvas, uint32_t index, uint64_t start, size_t depth) {
    const CallNode *node = &canvas->graph->tree->nodes.items[index];
    size_t y = canvas->top + depth * ROW_HEIGHT;
    double width = node_width(canvas, index);
    double x = MARGIN + (double)start * canvas->pixels_per_value;
    /* For the script: pixels are too coarse to zoom by. */
    buffer_append_text(&canvas->svg, "<g data-span=\"");
    buffer_decimal(&canvas->svg, start);
    buffer_u8(&canvas->svg, ' ');
    buffer_decimal(&canvas->svg, node->total);
    buffer_append_text(&canvas->svg, "\">");
    append_tooltip(canvas, node);
    append_box(&canvas->svg, x, y, width > 2 ? width - 0.5 : width, ROW_HEIGHT - 1,
               node_colour(canvas->graph, node));
    double characters = (width - 2 * TEXT_INSET) / CHARACTER_WIDTH;
    if (characters >= MIN_LABEL_CHARACTERS)
        append_label(&canvas->svg, "", x + TEXT_INSET, y + ROW_HEIGHT - 5,
                     label_of(node, (size_t)characters), (size_t)characters);
    buffer_append_text(&canvas->svg, "</g>\n");
}

/* Adds lines to the heading, which break at a space where there is one. */
static void add_paragraph(Canvas *canvas, const char *raw, bool is_title) {
    size_t room =
        (size_t)((WIDTH - 2 * MARGIN) / (is_title ? TITLE_CHARACTER_WIDTH : CHARACTER_WIDTH));
    CLEANUP(freep) char *text = text_printable(raw);
    canvas->svg.failed |= !text;
    for (char *line = text, *end; line && *line; line = end + (*end == ' ')) {
        end = line + (end_within(line, room) - line);
        if (*end)
            end = memrchr(line + 1, ' ', (size_t)(end - line)) ?: end;
        char next = *end;
        *end = '\0';
        canvas->top += is_title ? TITLE_HEIGHT : LINE_HEIGHT;
        append_label(&canvas->heading, is_title ? " class=\"title\"" : " class=\"note\"", MARGIN,
                     canvas->top - 4, line, SIZE_MAX);
        *end = next;
    }
}

static void lay_out_heading(Canvas *canvas) {
    canvas->top = MARGIN;
    add_paragraph(canvas, canvas->graph->title, true);
    for (size_t i = 0; i < canvas->graph->note_count; i++)
        add_paragraph(canvas, canvas->graph->notes[i], false);
    canvas->top += LEGEND_HEIGHT + CONTROLS_HEIGHT;
}

static void measure(Canvas *canvas) {
    const CallTree *tree = canvas->graph->tree;
    canvas->pixels_per_value = share_of(WIDTH - 2 * MARGIN, tree->nodes.items[0].total);
    size_t depth = 0;
    uint32_t index = 0;
    do {
        const CallNode *node = &tree->nodes.items[index];
        bool visible = node_width(canvas, index) >= MIN_FRAME_WIDTH && !node->is_rest;
        canvas->rows = MAX(canvas->rows, visible ? depth + 1 : 0);
        canvas->kinds_shown |= visible && !node->is_group ? 1U << node->kind : 0;
        index = call_tree_next(tree, index, !visible, &depth);
    } while (index != 0);
}

static void append_frames(Canvas *canvas) {
    /* Where the next frame of each row starts. */
    CLEANUP(freep) uint64_t *starts = calloc(canvas->rows + 2, sizeof(*starts));
    if (!starts) {
        canvas->svg.failed = true;
        return;
    }
    size_t depth = 0;
    uint32_t index = 0;
    do {
        double width = node_width(canvas, index);
        if (width >= MIN_FRAME_WIDTH && !canvas->graph->tree->nodes.items[index].is_rest)
            append_frame(canvas, index, starts[depth], depth);
        starts[depth + 1] = starts[depth];
        starts[depth] += canvas->graph->tree->nodes.items[index].total;
        index = call_tree_next(canvas->graph->tree, index, width < MIN_FRAME_WIDTH, &depth);
    } while (index != 0);
}

static void append_legend_entry(Canvas *canvas, double *x, Colour colour, const char *text) {
    size_t y = canvas->top - CONTROLS_HEIGHT - LEGEND_HEIGHT + 6;
    append_box(&canvas->svg, *x, y, 10, 10, colour);
    append_label(&canvas->svg, " class=\"note\"", *x + 14, y + 9, text, SIZE_MAX);
    *x += 30 + (double)strlen(text) * CHARACTER_WIDTH;
}

static void append_legend(Canvas *canvas) {
    double x = MARGIN;
    if (canvas->graph->is_diff) {
        append_legend_entry(canvas, &x, grew_colour, "grew");
        append_legend_entry(canvas, &x, unchanged_colour, "unchanged");
        append_legend_entry(canvas, &x, shrank_colour, "shrank");
        return;
    }
    for (int kind = 0; kind < FRAME_KIND_COUNT; kind++)
        if (canvas->kinds_shown & 1U << kind)
            append_legend_entry(canvas, &x, frame_kinds[kind].colour, frame_kind_name(kind));
}

static void append_heading(Canvas *canvas) {
    size_t height = canvas->top + canvas->rows * ROW_HEIGHT + MARGIN;
    buffer_printf(&canvas->svg,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
                  "viewBox=\"0 0 %d %zu\" font-family=\"'DejaVu Sans Mono',Menlo,Consolas,"
                  "monospace\" font-size=\"11\">\n"
                  "<style>%s</style>\n"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
                  WIDTH, height, WIDTH, height, style_sheet);
    buffer_append(&canvas->svg, canvas->heading.bytes.items, canvas->heading.bytes.count);
    canvas->svg.failed |= canvas->heading.failed;
    append_legend(canvas);
    buffer_u8(&canvas->svg, '\n');
}

/* The script fills the slot with its controls, so a viewer without scripts shows none. */
static void append_script(Canvas *canvas) {
    buffer_printf(&canvas->svg,
                  "<foreignObject x=\"%d\" y=\"%zu\" width=\"%d\" height=\"%d\"/>\n"
                  "<script><![CDATA[\n%s]]></script>\n",
                  MARGIN, canvas->top - CONTROLS_HEIGHT, WIDTH - 2 * MARGIN, CONTROLS_HEIGHT,
                  flame_svg_script->content);
}

int flame_svg_write(FILE *file, const FlameGraph *graph) {
    Canvas canvas = {.graph = graph};
    lay_out_heading(&canvas);
    measure(&canvas);
    append_heading(&canvas);
    append_frames(&canvas);
    append_script(&canvas);
    buffer_append_text(&canvas.svg, "</svg>\n");
    int r = buffer_write(&canvas.svg, file);
    buffer_clear(&canvas.svg);
    buffer_clear(&canvas.heading);
    return r;
}
