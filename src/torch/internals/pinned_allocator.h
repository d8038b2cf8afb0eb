#pragma once

namespace streamsan::pytorch {

void watch_pinned_allocator();

}  // namespace streamsan::pytorch
