// The C client. Only this folder's .cc files see it.
#pragma once

#define THREADED  // Or the header leaves out the synchronous calls.
#include <zookeeper/zookeeper.h>
