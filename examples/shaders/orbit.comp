#version 450
// Moves bodies along their paths, in 64-bit floats, which not every device has.
layout(local_size_x = 64) in;
layout(binding = 0) buffer Places { double places[]; };
layout(binding = 1) readonly buffer Speeds { double speeds[]; };

void main() {
    places[gl_GlobalInvocationID.x] += 0.001lf * speeds[gl_GlobalInvocationID.x];
}
