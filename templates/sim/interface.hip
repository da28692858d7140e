// What a kernel that is compiled for `sim` asks of the simulator. The runtime includes this file too.
#pragma once

struct HkSim {
  // Of the thread that is running.
  unsigned thread;
  unsigned block_x;
  unsigned block_y;
  unsigned char* shared;

  // None of these returns after a fault.
  void (*global_access)(HkSim*, const void* address, int bytes, bool writes);
  void (*shared_access)(HkSim*, const void* address, int bytes, bool writes);
  void (*barrier)(HkSim*);
  unsigned (*shuffle)(HkSim*, int lane, unsigned word);
  void (*pause)(HkSim*);
  void (*cluster_arrive)(HkSim*);
  void (*cluster_wait)(HkSim*);
  unsigned char* (*in_block)(HkSim*, unsigned char* address, int rank);
};
