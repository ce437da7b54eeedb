# The image's main file, which sets nothing. The ConfigMap is mounted as conf.d beside it.
# In a checkout, `vfplugctl check` on this file checks what will go into the ConfigMap.
