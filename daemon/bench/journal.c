#include "daemon/bench/journal.h"

#include "daemon/base/log.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* units/gostd.catalog explains each. */
#define MESSAGE_RESULT "3f8a2d61c47b4b0e9d15e6a8b20c7f43"
#define MESSAGE_DEGRADED "a94c17e05d3f4a86b7e2c9041f6d58b3"
#define MESSAGE_STILL_DEGRADED "d20e6b9374a14c5f8e07b3d6a5f1c928"
#define MESSAGE_RECOVERED "58c7f3a1e9024d7bb6a40d8e2c93f715"
#define MESSAGE_FAILED "e71d48b6f05c42a39c8f1e27b4a60d95"
#define MESSAGE_SUMMARY "0c95b7d2a3e84f61a52d7c48e1b9f036"
#define MESSAGE_DEFERRED "97e3a05c6d184b2ea4f9c1738b5d20e6"

enum { RECORD_BYTES = 2048, FIELD_BYTES = 320 };

/* Logs a record's "name=value" as GOSTD_NAME=value, so that the journal and the queries cannot disagree. */
static void log_record(int priority, const char *message_id, const char *record, const char *line)
{
    char texts[LOG_FIELDS_MAX][FIELD_BYTES];
    const char *fields[LOG_FIELDS_MAX + 1] = { NULL };
    size_t count = 0;

    while (record += strlen(record) + 1, *record && count < LOG_FIELDS_MAX) {
        if (strncmp(record, "age_seconds=", strlen("age_seconds=")) == 0)
            continue;
        bool is_name = strncmp(record, "name=", strlen("name=")) == 0;
        snprintf(texts[count], FIELD_BYTES, "GOSTD_%s%s", is_name ? "path" : "",
                 record + (is_name ? strlen("name") : 0));
        for (char *c = texts[count]; *c != '='; c++)
            *c = (char)toupper((unsigned char)*c);
        fields[count] = texts[count];
        count++;
    }
    log_event(priority, message_id, fields, "%s", line);
}

struct event {
    int priority;
    const char *message_id;
};

static struct event event_of(const struct result *result)
{
    if (result->verdict == VERDICT_FAILED)
        return (struct event){ LOG_ERR, MESSAGE_FAILED };
    if (result->verdict == VERDICT_DEGRADED)
        return (struct event){ LOG_WARNING, result->change ? MESSAGE_DEGRADED : MESSAGE_STILL_DEGRADED };
    if (result->change == CHANGE_RECOVERED)
        return (struct event){ LOG_NOTICE, MESSAGE_RECOVERED };
    return (struct event){ result->verdict == VERDICT_CONTENDED ? LOG_NOTICE : LOG_INFO, MESSAGE_RESULT };
}

void journal_result(const struct result *result)
{
    char record[RECORD_BYTES], figures[128] = "", baseline[64] = "", line[512];
    enum measure_unit unit = measure_unit_of(&result->path);
    struct event event = event_of(result);

    if (result->baseline > 0)
        snprintf(baseline, sizeof baseline, ", baseline %s", format_figure(unit, result->baseline).text);
    if (result->measurement.samples)
        snprintf(figures, sizeof figures, ", %s (spread %.1f%%%s)",
                 format_figure(unit, result->measurement.median).text, 100 * result->measurement.spread, baseline);
    snprintf(line, sizeof line, "path %s: %s%s%s%s%s", result->path.name, verdict_name(result->verdict),
             result->change == CHANGE_RECOVERED ? " again" : "", figures, result->reason[0] ? ": " : "",
             result->reason);

    result_describe(result, &(struct records){ .text = record, .capacity = sizeof record });
    log_record(event.priority, event.message_id, record, line);
}

void journal_summary(const struct summary *summary)
{
    char record[RECORD_BYTES], line[512] = "benchmark round";
    const char *separator = ":";

    for (enum verdict verdict = VERDICT_OK; verdict <= VERDICT_SKIPPED; verdict++)
        if (summary->verdicts[verdict]) {
            snprintf(line + strlen(line), sizeof line - strlen(line), "%s %u %s", separator, summary->verdicts[verdict],
                     verdict_name(verdict));
            separator = ",";
        }
    for (const struct ratio *ratio = summary->ratios; ratio < summary->ratios + RATIOS; ratio++)
        if (ratio->value > 0)
            snprintf(line + strlen(line), sizeof line - strlen(line), "; %s %.3gx", ratio->words, ratio->value);

    summary_describe(summary, &(struct records){ .text = record, .capacity = sizeof record });
    log_record(LOG_INFO, MESSAGE_SUMMARY, record, line);
}

void journal_deferral(const char *cause, uint64_t max_defer_ns)
{
    log_event(LOG_INFO, MESSAGE_DEFERRED, NULL, "benchmark round deferred for up to %s: %s",
              format_duration((double)max_defer_ns).text, cause);
}
