# A profile for a PCIe card that may also drive a display. Keys that are left out keep the defaults of gostd.yaml.

gpu:
  mode: auto    # a driver update or a resume must not stop the service
  max_sms: 32   # the link is the limit, and more would not fill it further

pool:
  slots: 16
  slot_size: 16MiB

benchmark:
  interval: 30min
  max_memory: 1GiB

  # The floor catches a card that was always in a narrow slot: PCIe 3.0 x4 cannot carry 4 GB/s. Raise it to suit yours.
  extra_paths:
    - { name: link, kind: copy, direction: host-to-device, memory: pinned, size: [1MiB, 128MiB], floor: 4GB/s }
    - { name: upload-managed, kind: copy, direction: host-to-device, memory: managed, size: 4MiB }
