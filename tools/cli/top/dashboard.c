#include "tools/cli/top/dashboard.h"

#include "runtime/memory.h"
#include "runtime/text/utf8.h"
#include "tools/cli/top/figures.h"
#include "tools/cli/wording.h"

#include <inttypes.h>

enum { LEAST_TABLE = 4, HELP_MARGIN = 18 };

void dashboard_free(dashboard_t *self) {
    sampler_stop(&self->sampler);
    watch_free(&self->watch);
    arena_free(&self->arena);
    buffer_free(&self->node.name);
    buffer_free(&self->actor.name);
    buffer_free(&self->typed);
}

scene_t dashboard_scene(dashboard_t *self) {
    const watch_t *watch = &self->watch;
    arena_reset(&self->arena);
    return (scene_t){watch, watch->now, watch->before, stats_diagnose(watch->now, watch->before), &self->arena};
}

// The heading

static void draw_title(const scene_t *scene, pen_t pen) {
    const stats_t *now = scene->now;
    int64_t firing = 0;
    for (size_t i = 0; i < now->node_count; i++)
        firing = time_add(firing, now->nodes[i].vitals[VITAL_FIRING]);
    pen_write_right(&pen, firing ? TONE_WARNING : TONE_FAINT,
                    arena_printf(scene->arena, " %s firing", count_label(firing).text));
    pen_printf(&pen, TONE_STRONG, "%s  ", now->job);
    if (watch_staleness(scene->watch))
        pen_printf(&pen, TONE_BAD, "last seen %s ago",
                   elapsed_label(clock_read(CLOCK_MONOTONIC) - scene->watch->heard_at).text);
    else
        pen_write(&pen, now->is_paused || now->is_stopping ? TONE_WARNING : TONE_GOOD, stats_state_name(now));
    pen_printf(&pen, TONE_PLAIN, "  pid %" PRId64 "  up %s", now->pid, elapsed_label(now->uptime).text);
    if (now->memory)
        pen_printf(&pen, TONE_PLAIN, "  %s", size_label(now->memory).text);
    if (scene->watch->restarts)
        pen_printf(&pen, TONE_WARNING, "  restart %" PRId64, scene->watch->restarts);
    if (now->is_outdated)
        pen_write(&pen, TONE_WARNING, "  reload refused");
    else if (now->reloads)
        pen_printf(&pen, TONE_PLAIN, "  reload %" PRId64, now->reloads);
}

// Names the node that is losing rows the fastest. NULL if none is losing any.
static const char *describe_losses(const scene_t *scene) {
    static const struct {
        vital_t vital;
        const char *what;
    } losses[] = {{VITAL_ERRORS, "to errors"}, {VITAL_LATE, "that come late"}, {VITAL_DROPPED, "to a bound"}};
    double worst = 0;
    const char *words = NULL;
    for (size_t node = 0; scene->before && node < scene->now->node_count; node++)
        for (size_t i = 0; i < COUNT_OF(losses); i++) {
            double rate = scene_rate(scene, node, losses[i].vital);
            if (rate <= worst)
                continue;
            worst = rate;
            words = arena_printf(scene->arena, "%s %s is losing rows %s: %s a second", scene->now->nodes[node].kind,
                                 scene->now->nodes[node].name, losses[i].what, figure_amount(rate).text);
        }
    return words;
}

static void draw_verdict(const scene_t *scene, pen_t pen) {
    const char *staleness = watch_staleness(scene->watch), *losses = describe_losses(scene);
    if (staleness || scene->diagnosis.text[0])
        pen_write(&pen, TONE_BAD, staleness ? staleness : scene->diagnosis.text);
    else if (scene->now->is_paused)
        pen_write(&pen, TONE_WARNING, "the sources read nothing until 'tocsin resume'");
    else if (losses)
        pen_write(&pen, TONE_WARNING, losses);
    else
        pen_write(&pen, TONE_GOOD, "nothing holds the job back");
}

static void draw_partitions(const scene_t *scene, area_t *area) {
    const stats_cluster_t *cluster = scene->now->cluster;
    pen_t pen = pen_next(area);
    pen_write(&pen, TONE_PLAIN, wording_member(cluster, scene->arena));
    for (partition_role_t role = 0; role < PARTITION_ROLES; role++) {
        if (!stats_cluster_count(cluster, role))
            continue;
        tone_t tone = role == PARTITION_ACTIVE ? TONE_GOOD : role == PARTITION_STANDBY ? TONE_PLAIN : TONE_WARNING;
        pen = pen_next(area);
        pen_printf(&pen, TONE_FAINT, "  %-10s", stats_partition_role_name(role));
        for (const stats_partition_t *held = cluster->held; held < cluster->held + cluster->held_count; held++) {
            const char *replay = wording_replay(held, scene->arena);
            if (held->role == role)
                pen_printf(&pen, tone, *replay ? "p%" PRId64 " (%s)  " : "p%" PRId64 "%s  ", held->partition, replay);
        }
    }
}

// The rest

static void draw_help(area_t area) {
    static const char *const entries[][2] = {
        {"Up Down j k", "Select. PgUp, PgDn, Home and End go further"},
        {"Tab", "Go between the nodes and the actors"},
        {"Enter", "Tap the selected node: a sample of its rows. Esc ends it"},
        {"/", "Tap only the rows that meet a SQL condition"},
        {"b", "Go to the bottleneck, or the stuck actor: marked with !"},
        {"s", "Sort by OUT/S, P99, LAG, lost rows, KEYS, or as the graph"},
        {"Space", "Freeze the screen. The job goes on"},
        {"", ""},
        {"NODE", "Each is under an input of its own; +1 counts its others"},
        {"IN/S OUT/S TREND", "Rows a second, over three readings; OUT/S at each reading"},
        {"P50 P99 MAX", "From a row's arrival until this node has passed it on"},
        {"LAG", "How far the node's watermark is behind the wall clock"},
        {"KEYS STATE", "What the node remembers"},
        {"LATE ERR", "Dead letters since the start"},
        {"BUSY", "The share of time on a processor"},
        {"BLOCKED", "Waiting for room in a pipe: the cause is downstream"},
        {"STALLED", "Waiting for its own sink, or the disk: the cause is here"},
        {"PIPE", "How full the fullest pipe that it reads is"},
    };
    pen_t pen = pen_next(&area);
    pen_rule(&pen, "keys and columns", "");
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        pen = pen_next(&area);
        pen_printf(&pen, TONE_STRONG, "  %-*s", HELP_MARGIN, entries[i][0]);
        pen_write(&pen, TONE_PLAIN, entries[i][1]);
    }
}

// A long filter shows its end, where the typing is.
static void draw_prompt(const dashboard_t *self, pen_t pen) {
    pen_write(&pen, TONE_STRONG, "where ");
    text_t typed = buffer_text(&self->typed);
    size_t hidden = 0;
    while (hidden < typed.size && pen_measure(text_after(typed, hidden)) >= pen.end - pen.column)
        utf8_next(typed, &hidden);
    pen_write_part(&pen, TONE_PLAIN, text_after(typed, hidden));
    pen_write(&pen, TONE_ACCENT, "_");
}

static void draw_hints(const dashboard_t *self, pen_t pen) {
    const char *hints = self->shows_help ? "any key goes back"
                        : sampler_is_on(&self->sampler)
                            ? "q quit  ? help  Esc end the tap  / filter  Space freeze"
                            : "q quit  ? help  Enter tap  Tab nodes/actors  b bottleneck  s sort";
    if (self->watch.is_frozen)
        pen_write_right(&pen, TONE_BAD, " frozen: Space goes on");
    pen_write(&pen, TONE_FAINT, hints);
}

static area_t take_top(area_t *area, int64_t height) {
    area_t part = {area->top, (int)time_max(0, time_min(height, area->height))};
    *area = (area_t){area->top + part.height, area->height - part.height};
    return part;
}

static area_t take_bottom(area_t *area, int height) {
    area_t rest = take_top(area, area->height - height), part = *area;
    *area = rest;
    return part;
}

static int64_t height_of(const table_t *table) {
    return (int64_t)table->row_count + 1;
}

static void draw_tables(dashboard_t *self, const table_t *nodes, const table_t *actors, area_t area) {
    // When both cannot be whole, the one in use has two thirds. When there is room for only one, it has all.
    const table_t *used = self->is_on_actors ? actors : nodes, *other = self->is_on_actors ? nodes : actors;
    int64_t for_other = time_min(height_of(other), time_max(area.height / 3, area.height - height_of(used)));
    if (area.height < 2 * LEAST_TABLE - 2)
        for_other = 0;
    int64_t for_nodes = self->is_on_actors ? for_other : time_min(height_of(nodes), area.height - for_other);
    table_draw(nodes, &self->node, !self->is_on_actors, take_top(&area, for_nodes), &self->arena);
    take_top(&area, area.height > height_of(actors));
    table_draw(actors, &self->actor, self->is_on_actors, area, &self->arena);
}

static void draw_body(dashboard_t *self, const scene_t *scene, area_t area) {
    table_t nodes = nodes_table(scene, self->sort), actors = actors_table(scene);
    if (sampler_is_on(&self->sampler)) {
        int64_t height = time_min(height_of(&nodes), time_max(area.height * 2 / 5, 2));
        table_draw(&nodes, &self->node, true, take_top(&area, height), &self->arena);
        sampler_draw(&self->sampler, area, &self->arena);
        return;
    }
    const table_row_t *selected =
        self->is_on_actors ? table_find_cursor(&actors, &self->actor) : table_find_cursor(&nodes, &self->node);
    if (selected && area.height >= DETAILS_HEIGHT + 2 * LEAST_TABLE) {
        // An actor can have many operators, so the details get any rows that the tables leave.
        int64_t spare = area.height - height_of(&nodes) - height_of(&actors) - 2;
        area_t below = take_bottom(&area, (int)time_max(DETAILS_HEIGHT, spare));
        (self->is_on_actors ? details_of_actor : details_of_node)(scene, selected->item, below);
    }
    draw_tables(self, &nodes, &actors, area);
}

void dashboard_draw(dashboard_t *self) {
    scene_t scene = dashboard_scene(self);
    area_t area = {0, terminal_rows()};
    terminal_begin_frame();
    draw_title(&scene, pen_next(&area));
    draw_verdict(&scene, pen_next(&area));
    area_t footer = take_bottom(&area, 1);
    (self->is_typing ? draw_prompt : draw_hints)(self, pen_next(&footer));
    pen_t pen = pen_next(&area);
    pen_write(&pen, scene.diagnosis.checkpoints_have_stopped ? TONE_BAD : TONE_PLAIN,
              wording_checkpoint(scene.now, scene.arena));
    if (scene.now->cluster && !self->shows_help)
        draw_partitions(&scene, &area);
    if (self->shows_help)
        draw_help(area);
    else
        draw_body(self, &scene, area);
    terminal_end_frame();
}
