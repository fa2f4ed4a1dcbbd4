/* events.h - the MESSAGE_IDs of the service's own life. units/gostd.catalog says what to do about each. */
#pragma once

#define EVENT_READY "8f3c0a5e6b1d4c27a94e52d7c1b06f38"
#define EVENT_NO_GPU "2d7b9e41c05a4f6383b1e8a47d92c5f0"
#define EVENT_GPU_FAILED "c64e1f8a93b24d05b7a0395e2f81d6c4"
#define EVENT_GPU_RESTART "5a90d3c7e2184b6fa1c8704b9e36f2d5"
#define EVENT_RELOAD_REFUSED "e1b7482f60c94a3d9f25c0d8a67b314e"
#define EVENT_CLIENT_DROPPED "73f5a0c91d6e48b2860d4e7fb3a29c18"
#define EVENT_NOT_LOCKED "b8026d4fa7e3415c92f61a3c58d0e7b9"
#define EVENT_KEY_REFUSED "4c1d8e6f27a3490bb5e0f97a6d3c8152"
