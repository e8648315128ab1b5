#version 450
// Reverses each tile of a vector. The tile lies in workgroup memory, of which devices have little.
layout(local_size_x = 64) in;
layout(constant_id = 0) const uint TILE = 12288;
layout(binding = 0) buffer Values { float values[]; };
shared float tile[TILE];

void main() {
    uint start = gl_WorkGroupID.x * TILE;
    for (uint i = gl_LocalInvocationID.x; i < TILE; i += 64) tile[i] = values[start + i];
    barrier();
    for (uint i = gl_LocalInvocationID.x; i < TILE; i += 64) values[start + i] = tile[TILE - 1 - i];
}
