// What must stay unchanged between a training forward and its backward calls.
#include "job.h"

// STAMP fills a reserve in use. It is a NaN, but not the one that poison leaves.
enum { STAMP = 0x7fc05eed };

static struct record *records;

// digest is FNV-1a over 32-bit words. An absent buffer has a digest of its own.
static uint64_t digest(const void *contents, size_t size) {
  uint64_t hash = 0xcbf29ce484222325;
  for (size_t at = 0; contents && at + sizeof(uint32_t) <= size; at += sizeof(uint32_t)) {
    uint32_t word;
    memcpy(&word, (const char *)contents + at, sizeof word);
    hash = (hash ^ word) * 0x100000001b3;
  }
  return hash;
}

static uint64_t buffer_digest(struct buffer buffer) { return digest(standin_contents(buffer), buffer.size); }

static uint64_t shape_digest(const struct job *job) {
  return digest(&job->shape, sizeof job->shape) + digest(job_lengths(job), job->shape.batch * sizeof(int)) +
         2 * job->layout + job->persistent;
}

// forget_records drops those whose reserve is freed or about to be overwritten.
static void forget_records(struct buffer overwritten) {
  for (struct record **link = &records, *r; (r = *link);) {
    if (standin_allocated(r->reserve) && !buffers_overlap(r->reserve, overwritten)) {
      link = &r->next;
      continue;
    }
    *link = r->next;
    if (r->tape) tape_free(r->tape);
    free(r->dweights);
    free(r);
  }
}

void record_forward(const struct job *job, struct tape *tape) {
  const struct buffer *b = job->work.buffers;
  forget_records(b[RESERVE]);
  struct record *r = standin_zeroed(1, sizeof *r);
  *r = (struct record){.next = records, .reserve = b[RESERVE], .shape_digest = shape_digest(job), .tape = tape};
  records = r;
  static const enum role kept[] = {X, Y, HX, CX, WEIGHTS};
  for (size_t i = 0; i < COUNT(kept); i++) r->digests[kept[i]] = buffer_digest(b[kept[i]]);
  uint32_t *words = standin_contents(r->reserve);
  for (size_t i = 0; i < r->reserve.size / sizeof *words; i++) words[i] = STAMP;
}

static bool stamped(struct buffer reserve) {
  const uint32_t *words = standin_contents(reserve);
  uint32_t difference = 0;
  for (size_t i = 0; i < reserve.size / sizeof *words; i++) difference |= words[i] ^ STAMP;
  return !difference;
}

struct record *find_record(const struct job *job, unsigned unchanged) {
  const struct buffer *b = job->work.buffers;
  struct record *r = records;
  while (r && r->reserve.address != b[RESERVE].address) r = r->next;
  if (!r) {
    standin_violation("%s has no training forward before it on this reserve", job->work.call);
    return NULL;
  }
  const char *changed = NULL;
  for (int role = 0; role < ROLES; role++)
    if (unchanged & BIT(role) && buffer_digest(b[role]) != r->digests[role]) changed = b[role].name;
  if (shape_digest(job) != r->shape_digest) changed = "a descriptor";
  if (!stamped(r->reserve)) changed = "the reserve";
  if (!changed) return r;
  standin_violation("%s changed between the forward and %s", changed, job->work.call);
  return NULL;
}
