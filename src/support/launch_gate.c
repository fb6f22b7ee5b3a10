/* All atomics here are sequentially consistent. A launch raises launch_count and then reads its
 * key; dm_close_gate clears the keys and then reads launch_count. One of the two sees the other. */
#include "launch_gate.h"
#include "driver.h"

#include <unistd.h>

enum { CLOSE_POLL_MICROSECONDS = 100 };

bool dm_is_capturing(CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return dm_driver.cuStreamIsCapturing(stream, &status) != CUDA_SUCCESS ||
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void dm_enter_gate(dm_launch_gate *gate) {
    gate->launch_count++;
}

void dm_leave_gate(dm_launch_gate *gate) {
    gate->launch_count--;
}

bool dm_try_enter_gate(dm_launch_gate *gate, dm_u64 key) {
    if (gate->keys[key % DM_GATE_KEY_COUNT] != key)
        return false;
    dm_enter_gate(gate);
    if (gate->keys[key % DM_GATE_KEY_COUNT] == key)
        return true;
    dm_leave_gate(gate);
    return false;
}

void dm_detect_capture(dm_launch_gate *gate, CUstream stream) {
    /* Code that is not wrapped may launch the graph. */
    if (!gate->has_untracked_launches && dm_is_capturing(stream))
        gate->has_untracked_launches = true;
}

void dm_open_gate(dm_launch_gate *gate, dm_u64 key) {
    gate->keys[key % DM_GATE_KEY_COUNT] = key;
}

void dm_close_gate(dm_launch_gate *gate) {
    for (size_t i = 0; i < DM_GATE_KEY_COUNT; ++i)
        gate->keys[i] = 0;
    /* A launch can stay inside the gate for as long as its stream's queue is full. */
    while (gate->launch_count != 0)
        usleep(CLOSE_POLL_MICROSECONDS);
}
