<%@ page session="false" import="java.util.*, java.util.concurrent.*" %>
<%! static final Map<String, byte[]> SEEN = new ConcurrentHashMap<>(); %>
<% SEEN.put(UUID.randomUUID().toString(), new byte[200]); %>
<%= SEEN.size() %>
