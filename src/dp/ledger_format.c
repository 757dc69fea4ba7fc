/* A ledger as JSON. */
#include <endian.h>
#include <jansson.h>
#include <math.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "src/dp/ledger.h"

#define FORMAT "tacit-ledger"
enum { VERSION = 1, CHECKSUM_BYTES = 16 };

typedef struct {
    char text[2 * CHECKSUM_BYTES + 1];
} checksum;

static uint64_t bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Damage that leaves valid JSON could otherwise lower the spending unnoticed. */
static checksum checksum_of(const dp_ledger *ledger) {
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, CHECKSUM_BYTES);
    for (size_t i = 0; i < ledger->count; i++) {
        const ledger_entry *entry = &ledger->entries[i];
        uint64_t words[] = {htole64(bits_of(entry->rate)), htole64(bits_of(entry->sigma)),
                            htole64((uint64_t)entry->steps), htole64(entry->sample_known),
                            htole64(bits_of(entry->log_overflow))};
        crypto_generichash_update(&state, (const uint8_t *)words, sizeof words);
    }
    uint8_t digest[CHECKSUM_BYTES];
    crypto_generichash_final(&state, digest, sizeof digest);
    checksum sum;
    sodium_bin2hex(sum.text, sizeof sum.text, digest, sizeof digest);
    return sum;
}

bool ledger_entry_check(ledger_entry entry, mpc_error *error) {
    return gaussian_steps_check((gaussian_steps){entry.rate, entry.sigma, entry.steps}, error) &&
           (entry.log_overflow < INFINITY ||
            error_set(error, TACIT_INVALID, "the chance of passing the cap must be finite"));
}

static json_t *entry_to_json(const ledger_entry *entry) {
    return json_pack("{s:f, s:f, s:I, s:b, s:o}", "rate", entry->rate, "noise", entry->sigma,
                     "steps", (json_int_t)entry->steps, "sample_known", entry->sample_known,
                     "log_overflow",
                     isinf(entry->log_overflow) ? json_null() : json_real(entry->log_overflow));
}

static bool entry_from_json(json_t *object, ledger_entry *entry) {
    json_int_t steps;
    int sample_known;
    json_t *log_overflow;
    if (json_unpack(object, "{s:F, s:F, s:I, s:b, s:o!}", "rate", &entry->rate, "noise",
                    &entry->sigma, "steps", &steps, "sample_known", &sample_known, "log_overflow",
                    &log_overflow) != 0 ||
        !(json_is_null(log_overflow) || json_is_number(log_overflow))) {
        return false;
    }
    entry->steps = steps;
    entry->sample_known = sample_known;
    entry->log_overflow = json_is_null(log_overflow) ? -INFINITY : json_number_value(log_overflow);
    return ledger_entry_check(*entry, &(mpc_error){0});
}

bool ledger_to_bytes(const dp_ledger *ledger, void **bytes, size_t *size, mpc_error *error) {
    json_t *entries = json_array();
    bool ok = entries && sodium_init() >= 0;
    for (size_t i = 0; ok && i < ledger->count; i++) {
        ok = json_array_append_new(entries, entry_to_json(&ledger->entries[i])) == 0;
    }
    json_t *root = ok ? json_pack("{s:s, s:i, s:O, s:s}", "format", FORMAT, "version", VERSION,
                                  "entries", entries, "checksum", checksum_of(ledger).text)
                      : NULL;
    size_t flags = JSON_INDENT(2) | JSON_REAL_PRECISION(17);
    size_t length = json_dumpb(root, NULL, 0, flags);
    char *text = length ? malloc(length + 1) : NULL;
    ok = text && json_dumpb(root, text, length, flags) == length;
    json_decref(root);
    json_decref(entries);
    if (!ok) {
        free(text);
        return error_no_memory(error);
    }
    text[length] = '\n';
    *bytes = text;
    *size = length + 1;
    return true;
}

static bool damaged(mpc_error *error, const char *sign) {
    return error_set(error, TACIT_BAD_FILE, "the ledger is damaged, or is no ledger: %s", sign);
}

static bool read_root(dp_ledger *ledger, json_t *root, mpc_error *error) {
    const char *format, *sum;
    json_int_t version;
    json_t *entries;
    if (json_unpack(root, "{s:s, s:I}", "format", &format, "version", &version) != 0 ||
        strcmp(format, FORMAT) != 0 || version < 1) {
        return damaged(error, "it names no ledger format and version");
    }
    if (version > VERSION) {
        return error_set(error, TACIT_UNSUPPORTED,
                         "the ledger has version %lld, from a newer Tacit; this one reads %d",
                         (long long)version, VERSION);
    }
    if (json_unpack(root, "{s:s, s:I, s:o, s:s!}", "format", &format, "version", &version,
                    "entries", &entries, "checksum", &sum) != 0 ||
        !json_is_array(entries)) {
        return damaged(error, "a field is missing, unknown or of the wrong type");
    }
    ledger->entries = calloc(json_array_size(entries) + 1, sizeof *ledger->entries);
    if (!ledger->entries || sodium_init() < 0) {
        return error_no_memory(error);
    }
    for (; ledger->count < json_array_size(entries); ledger->count++) {
        if (!entry_from_json(json_array_get(entries, ledger->count),
                             &ledger->entries[ledger->count])) {
            return damaged(error, "an entry has a missing, unknown or impossible field");
        }
    }
    return strcmp(sum, checksum_of(ledger).text) == 0 ||
           damaged(error, "its entries do not match its checksum");
}

bool ledger_from_bytes(dp_ledger *ledger, const void *bytes, size_t size, mpc_error *error) {
    *ledger = (dp_ledger){0};
    json_t *root = json_loadb(bytes, size, JSON_REJECT_DUPLICATES, NULL);
    bool ok = root ? read_root(ledger, root, error) : damaged(error, "it is not JSON");
    json_decref(root);
    return ok;
}
