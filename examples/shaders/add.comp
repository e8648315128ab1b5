#version 450
// Adds one vector to another. Every Vulkan device runs this.
layout(local_size_x = 64) in;
layout(binding = 0) buffer Sums { float sums[]; };
layout(binding = 1) readonly buffer Terms { float terms[]; };

void main() {
    sums[gl_GlobalInvocationID.x] += terms[gl_GlobalInvocationID.x];
}
