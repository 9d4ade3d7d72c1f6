<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-headroom-plan">
    <comment>Headroom plan</comment>
    <sub-class-of type="application/json"/>
    <icon name="headroom"/>
    <glob pattern="*.headroom.json"/>
    <glob pattern="*.plan.json"/>
  </mime-type>
  <mime-type type="application/x-headroom-trace">
    <comment>Headroom trace</comment>
    <sub-class-of type="application/json"/>
    <icon name="headroom"/>
    <magic priority="80">
      <match type="string" offset="0:8" value="&quot;headroom_trace&quot;"/>
    </magic>
  </mime-type>
</mime-info>
