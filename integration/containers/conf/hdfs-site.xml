<?xml version="1.0"?>
<configuration>
  <property><name>dfs.namenode.rpc-bind-host</name><value>0.0.0.0</value></property>
  <property><name>dfs.permissions.enabled</name><value>false</value></property>
  <!-- Container networks do not promise reverse lookups. -->
  <property><name>dfs.namenode.datanode.registration.ip-hostname-check</name><value>false</value></property>
  <!-- A block's first replica then always goes to the host that writes it. -->
  <property><name>dfs.namenode.redundancy.considerLoad</name><value>false</value></property>
  <property><name>dfs.datanode.scan.period.hours</name><value>-1</value></property>
</configuration>
