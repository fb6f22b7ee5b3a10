/* Streams, pending kernels and graph capture. */
#include "state.h"

#include <string.h>

static size_t stream_count;
static thread_local CUstreamCaptureMode capture_mode;
static thread_local char per_thread_stream;

static struct {
    const void *stream; /* NULL while nothing is being captured */
    int node_count;     /* -1 once the capture is invalid */
} capture;

static const void *identify_stream(CUstream stream) {
    if (stream == CU_STREAM_PER_THREAD)
        return &per_thread_stream;
    if (!stream || stream == CU_STREAM_LEGACY)
        return CU_STREAM_LEGACY;
    FAKE_REQUIRE(stream->identity && stream->context->id != 0 &&
                 stream->context->owner == fake_get_current_context()->owner);
    return stream->identity;
}

/* Returns the element of pending_streams that equals stream_id, or NULL. */
static const void **find_pending_stream(CUcontext context, const void *stream_id) {
    for (size_t i = 0; i < FAKE_MAX_PENDING_STREAMS; ++i)
        if (context->pending_streams[i] == stream_id)
            return &context->pending_streams[i];
    return NULL;
}

bool fake_enqueue(CUstream stream, bool is_kernel) {
    CUcontext context = fake_get_current_context()->owner;
    const void *const stream_id = identify_stream(stream);
    if (stream_id == capture.stream) {
        capture.node_count += capture.node_count >= 0;
        return false;
    }
    if (is_kernel && !find_pending_stream(context, stream_id)) {
        const void **const unused = find_pending_stream(context, NULL);
        FAKE_REQUIRE(unused != NULL);
        *unused = stream_id;
    }
    return true;
}

bool fake_has_pending_kernel(CUcontext context, CUstream except_stream) {
    for (size_t i = 0; i < FAKE_MAX_PENDING_STREAMS; ++i)
        if (context->pending_streams[i] &&
            context->pending_streams[i] != identify_stream(except_stream))
            return true;
    return false;
}

static CUresult invalidate_capture(void) {
    if (!capture.stream)
        return CUDA_SUCCESS;
    capture.node_count = -1;
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

/* For the calls that CUDA calls potentially unsafe. */
CUresult fake_check_capture_mode(void) {
    return capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED ? CUDA_SUCCESS : invalidate_capture();
}

void fake_begin_capture(CUstream stream) {
    FAKE_LOCK();
    capture = (typeof(capture)){identify_stream(stream), 0};
}

int fake_end_capture(void) {
    FAKE_LOCK();
    capture.stream = NULL;
    return capture.node_count;
}

size_t fake_count_streams(void) {
    return stream_count;
}

/* Only a change to relaxed mode can fail; the change back releases it. */
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    FAKE_LOCK_MEMORY();
    const CUresult result = fake_record_call(__func__);
    const CUstreamCaptureMode previous_mode = capture_mode;
    if (result == CUDA_SUCCESS || *mode != CU_STREAM_CAPTURE_MODE_RELAXED) {
        capture_mode = *mode;
        *mode = previous_mode;
    }
    return result;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus) {
    FAKE_BEGIN_CONTEXT_CALL();
    *captureStatus = identify_stream(hStream) == capture.stream ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                                : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

/* Reuses the handle of a destroyed stream at once, as CUDA does. */
CUresult cuStreamCreate(CUstream *phStream, unsigned) {
    enum { MAX_STREAMS = 64, MAX_IDENTITIES = 1 << 16 };
    static struct CUstream_st streams[MAX_STREAMS];
    static const char identities[MAX_IDENTITIES];
    static size_t created_count;
    FAKE_BEGIN_CONTEXT_CALL();
    size_t index = 0;
    while (streams[index].identity)
        FAKE_REQUIRE(++index < MAX_STREAMS);
    FAKE_REQUIRE(created_count < MAX_IDENTITIES);
    streams[index] = (struct CUstream_st){&identities[created_count++], fake_get_current_context()};
    *phStream = &streams[index];
    stream_count++;
    return CUDA_SUCCESS;
}

/* The stream's kernels stay pending. */
CUresult cuStreamDestroy(CUstream hStream) {
    FAKE_LOCK();
    FAKE_REQUIRE(hStream->identity && hStream->context->id != 0);
    hStream->identity = NULL;
    stream_count--;
    return fake_record_call(__func__);
}

static CUresult check_stream_wait(CUstream stream) {
    return identify_stream(stream) == capture.stream ? invalidate_capture()
                                                     : fake_check_capture_mode();
}

CUresult cuStreamSynchronize(CUstream hStream) {
    FAKE_BEGIN_CONTEXT_CALL();
    FAKE_TRY(check_stream_wait(hStream));
    const void **const pending = find_pending_stream(context, identify_stream(hStream));
    if (pending)
        *pending = NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
    FAKE_BEGIN_CONTEXT_CALL();
    FAKE_TRY(invalidate_capture());
    memset((void *)context->pending_streams, 0, sizeof context->pending_streams);
    fake_wait_for_device(context->device);
    return CUDA_SUCCESS;
}
