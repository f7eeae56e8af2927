/*
 * What generating tokens needs beside the model: storing keys and values, and choosing each token.
 * What changes from one token to the next is read on the device, so one graph serves them all.
 */
#ifndef CM_GENERATION_H
#define CM_GENERATION_H

#include "kernels/decode_attention/decode.h"

/* Consecutive positions of some requests, on their way into the paged cache. */
struct cm_append {
    struct cm_decode cache;
    int64_t positions, requests;
    const void *k, *v;             /* [position][request][kv_heads][head_dim] */
    const int32_t *table;          /* from the first of these requests on */
    const int32_t *first_position; /* on the device; NULL stands for 0 */
    void *cached_k, *cached_v;
};

/* The greedy choice of a token for each request, from a vocabulary that `shares` ranks divide. */
struct cm_choice {
    int64_t requests, width; /* of this rank's logits */
    int shares, share;
    const void *logits;
    uint64_t *candidates; /* [shares][requests][cm_choice_parts] */
    const int32_t *step;  /* on the device: the row of the next two that is written */
    int32_t *tokens;      /* [step][requests], in the whole vocabulary */
    float *best;          /* their logits */
    int32_t *feed;        /* [requests]: the tokens as this rank's embedding takes them */
};

/* A row of logits has a candidate for every so many. */
enum { CM_CHOICE_PART = 4096 };

CM_INLINE int64_t cm_choice_parts(int64_t width)
{
    return (width + CM_CHOICE_PART - 1) / CM_CHOICE_PART;
}

/* Candidates compare as their logits do, and among equals the first token is the largest. */
CM_INLINE uint64_t cm_candidate(float logit, uint32_t token)
{
    uint32_t bits;
    memcpy(&bits, &logit, sizeof bits);
    bits = bits > 0x80000000u ? ~bits : bits | 0x80000000u; /* the two zeros are equal */
    return (uint64_t)bits << 32 | ~token;
}

/* The token as a rank whose share starts at `first` takes it: -1 if it is another's. */
CM_INLINE int32_t cm_own_token(int64_t token, int64_t first, int64_t width)
{
    return token >= first && token < first + width ? (int32_t)(token - first) : -1;
}

/* Whatever the candidate's bits, `feed` is safe to look up. */
CM_INLINE void cm_elect(const struct cm_choice *choice, int64_t request, uint64_t candidate)
{
    uint32_t bits = (uint32_t)(candidate >> 32), token = ~(uint32_t)candidate;
    int64_t at = *choice->step * choice->requests + request;
    choice->tokens[at] = (int32_t)token;
    choice->best[at] = cm_float_from_bits(bits >> 31 ? bits & 0x7fffffffu : ~bits);
    choice->feed[request] = cm_own_token(token, choice->share * choice->width, choice->width);
}

/* For the type that a back end's decoding runs a model in: fp32 on a CPU, and bf16 on a GPU. */
struct cm_generation_impl {
    struct cm_impl impl;
    const struct cm_decode_impl *decode;
    void (*append)(struct cm_stream *, const struct cm_append *);
    /* Writes this share's candidates. */
    void (*nominate)(struct cm_stream *, const struct cm_choice *);
    /* From the candidates of all shares. */
    void (*choose)(struct cm_stream *, const struct cm_choice *);
};

extern const struct cm_generation_impl cm_generation_cpu, cm_generation_cuda;
/* By back end. */
extern const struct cm_generation_impl *const cm_generation_impls[CM_BACKEND_COUNT];

#endif
