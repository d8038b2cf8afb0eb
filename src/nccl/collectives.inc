// NCCL's collectives: COLLECTIVE(function, its list of parameters in calls.h, kind). From NCCL 2.32
// on, most have a twin whose name ends in "Config", with one more parameter that only tunes it.

COLLECTIVE(ncclAllReduce, reducing, all_reduce)
COLLECTIVE(ncclReduceScatter, reducing, reduce_scatter)
COLLECTIVE(ncclReduce, reducing_to_root, reduce)
COLLECTIVE(ncclAllGather, plain, all_gather)
COLLECTIVE(ncclAlltoAll, plain, all_to_all)
COLLECTIVE(ncclBroadcast, rooted, broadcast)
COLLECTIVE(ncclGather, rooted, gather)
COLLECTIVE(ncclScatter, rooted, scatter)
COLLECTIVE(ncclBcast, in_one_buffer, broadcast)
COLLECTIVE(ncclSend, in_one_buffer, send)
COLLECTIVE(ncclRecv, in_one_buffer, receive)

#undef COLLECTIVE
