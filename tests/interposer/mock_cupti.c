// Stands in for a CUPTI that another tool holds. The real one does not survive a mock driver.

int cuptiSubscribe(void) {
  enum { kMultipleSubscribersNotSupported = 39 };
  return kMultipleSubscribersNotSupported;
}
