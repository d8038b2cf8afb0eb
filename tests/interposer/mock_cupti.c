// Stands in for a CUPTI that another tool holds, or with OLD_CUPTI in the environment for one that
// knows few of the driver's functions. The real one does not survive a mock driver.

#include <stdlib.h>

enum { kInvalidParameter = 1, kMultipleSubscribersNotSupported = 39, kKnownIds = 500 };

int cuptiSubscribe(const void** subscriber) {
  *subscriber = "the subscriber";
  return getenv("OLD_CUPTI") != NULL ? 0 : kMultipleSubscribersNotSupported;
}

int cuptiUnsubscribe(void) { return 0; }

int cuptiGetCallbackName(int domain, unsigned id, const char** name) {
  (void)domain;
  *name = id < kKnownIds ? "cuInit" : NULL;
  return id < kKnownIds ? 0 : kInvalidParameter;
}

int cuptiEnableCallback(unsigned enable, void* subscriber, int domain, unsigned id) {
  (void)enable, (void)subscriber, (void)domain;
  return id < kKnownIds ? 0 : kInvalidParameter;
}
